import { execFile, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { promisify } from "node:util";
import { send, UPGRADE } from "../../support/http";
import { account, run, unique, until } from "../../support/machine";
import { screen, type } from "../../support/pages";
import type { Site } from "../../support/site";
import { expect, test } from "../../support/site-test";
import { confirm } from "../../support/test";
import { sentence, Visitor } from "../../support/visitor";

/** Speaks to a socket as an account. With no request it says nothing, and waits to be hung up on. */
async function speak(user: string, socket: string, request?: object | string): Promise<string> {
  const client = `const socket = net.connect(process.argv[1]).on("error", (error) => console.log(error.code));
    socket.pipe(process.stdout); if (process.argv[2]) socket.end(process.argv[2])`;
  const said = typeof request === "object" ? JSON.stringify(request) : (request ?? "");
  const { uid, gid } = account(user);
  return (await promisify(execFile)(process.execPath, ["-e", client, socket, said], { uid, gid, cwd: "/", env: {} }))
    .stdout;
}

const start = (site: Site, user: string, caller = site.front.name) =>
  speak(caller, site.launcherSocket, { start: { user, settings: "{}" } });
const groupsOf = (pid?: number) =>
  fs
    .readFileSync(`/proc/${pid}/status`, "utf8")
    .match(/^Groups:(.*)/m)?.[1]
    .trim()
    .split(" ");
const idOf = (group: string) => run("getent", "group", group).split(":")[2];

test("the launcher refuses each kind of account that it should, and starts nothing for it", async ({ site }) => {
  const allowed_group = site.addGroup();
  const member = (...options: string[]) => site.addAccount(["-G", allowed_group, ...options]);
  const [welcome, barred] = [member(), member()];
  const rules = site.write("access.conf", `-:${barred}:ALL EXCEPT LOCAL\n`);
  fs.appendFileSync(site.pamFile, `account required pam_access.so accessfile=${rules}\n`);
  Object.assign(site.launcherSettings, { allowed_group });
  await site.start();
  const refusals = {
    root: "system_account",
    nobody: "system_account",
    [site.front.name]: "system_account",
    [member("--system")]: "system_account",
    [member("-o", "-u", "0")]: "system_account",
    // Debian's rules turn every reason into a plain no.
    [member("-e", "2001-01-01")]: "expired|denied",
    [member("-s", "/usr/sbin/nologin")]: "no_login_shell",
    [member("-s", "/usr/bin/passwd")]: "no_login_shell",
    [barred]: "denied",
    ada: "not_in_group",
    [String(account(welcome).uid)]: "no_account",
    [`../${welcome}`]: "no_account",
    [`${welcome}\0`]: "no_account",
    "": "no_account",
  };
  for (const [user, refusal] of Object.entries(refusals))
    expect(await start(site, user), user).toMatch(new RegExp(`^{"Err":"(${refusal})"}$`));
  expect(site.processes().filter(({ role }) => role === "site-worker")).toEqual([]);

  expect(sentence((await new Visitor(site.url).trySignIn("root")).body)).toContain(
    "root cannot use this portal: it is a system account",
  );
  expect(await (await site.signIn(welcome)).status("/me")).toBe(200);
});

test("only the front's account reaches the launcher or a worker, and the front is never root", async ({
  site,
  expectedErrors,
}) => {
  expectedErrors.push(/refused a caller/, /the request cannot be read/, /alone to write/);
  await site.start();
  for (const caller of ["ada", "root"])
    expect(await start(site, "ada", caller)).toMatch(/not_the_front|EPIPE|ECONNRESET/);
  expect(await speak(site.front.name, site.launcherSocket, "ada\n")).toBe("");
  expect(await speak(site.front.name, site.launcherSocket)).toBe("");
  expect(site.workerOf("ada")).toBeUndefined();

  const replies = await Promise.all([1, 2, 3].map(() => start(site, "ada")));
  expect(site.processes().filter(({ role }) => role === "site-worker")).toHaveLength(1);
  const [{ socket }, request] = [JSON.parse(replies[0]).Ok, "GET /api/v1/me HTTP/1.0\r\n\r\n"];
  for (const caller of ["ada", "bo"]) expect(await speak(caller, socket, request)).toContain("EACCES");
  expect(await speak("root", socket, request)).not.toContain("200");

  expect(site.portico("serve", "--config", site.configure())).toEqual({
    status: 1,
    said: expect.stringContaining("must not run as root"),
  });
  const complaint = (options = {}) =>
    spawnSync(site.launcherProgram, site.launcherCommand.slice(1), options).stderr.toString();
  expect(complaint(site.asFront)).toContain("must be run by root");
  fs.chmodSync(site.program, 0o775);
  expect(await start(site, "bo")).toContain("must be root's alone to write");
  fs.chmodSync(`${site.folder}/launcher.toml`, 0o666);
  expect(complaint()).toContain("can be written by other accounts");
});

test("a worker has the groups, limits, umask and environment of a login, and its session is closed", async ({
  site,
  browseAs,
}) => {
  const group = site.addGroup();
  const user = site.addAccount(["-G", group]);
  const [limits, variables] = [
    site.write("limits.conf", `${user} - nofile 777\n`),
    site.write("environment", "SITE=lab\n"),
  ];
  const steps = [
    `pam_limits.so conf=${limits}`,
    "pam_umask.so umask=0027",
    `pam_env.so envfile=${variables}`,
    `pam_exec.so type=close_session /usr/bin/touch ${site.folder}/closed`,
  ];
  // In sshd's own rules, which the site's include. A copy stands in for them, so that the machine's are left alone.
  const sshd = `${site.pamFile}-sshd`;
  fs.writeFileSync(
    sshd,
    fs.readFileSync("/etc/pam.d/sshd") + steps.map((step) => `session required ${step}\n`).join(""),
  );
  site.afterwards(() => fs.rmSync(sshd));
  fs.writeFileSync(site.pamFile, fs.readFileSync(site.pamFile, "utf8").replaceAll("include sshd", `include ${sshd}`));
  // As a careless script would start it.
  const careless = ["sh", "-c", `trap "" INT HUP; exec "$@" 7</etc/shadow`, "sh", ...site.launcherCommand];
  site.configure();
  await site.spawn("launcher", careless, () => site.log.includes("listening on"));
  await site.startFront();

  const page = await browseAs(user, "/terminal");
  await type(page, "echo $(id -Gn):$(ulimit -n):$(umask):$SITE:$(env | grep -c ^PORTICO):$(ls /proc/self/fd | xargs)");
  await expect(screen(page)).toContainText(`users ${group}:777:0027:lab:0:0 1 2 3`);
  const status = fs.readFileSync(`/proc/${site.workerOf(user)}/status`, "utf8");
  expect(status).toMatch(
    new RegExp(`Uid:(\t${account(user).uid}){4}\nGid:(\t${account(user).gid}){4}\n[^]*CapPrm:\t0+\n`),
  );
  // Of the first sixteen only SIGPIPE, which every Rust program ignores and restores for its children.
  expect(status).toMatch(/^SigIgn:\t\w+1000$/m);
  await page.close();
  process.kill(site.workerOf(user)!, "SIGKILL");
  await until("the PAM session to close", () => fs.existsSync(`${site.folder}/closed`));
});

test("losing the right to sign in ends access and the worker, even a stopped one with no front", async ({
  site,
  expectedErrors,
}) => {
  expectedErrors.push(/may no longer sign in/, /worker is not answering/);
  const allowed_group = site.addGroup();
  const [leaver, expiring, staying] = [1, 2, 3].map(() => site.addAccount(["-G", allowed_group]));
  await site.start({}, { allowed_group, recheck_seconds: 1 });
  const visitor = await site.signIn(leaver);
  const script = await visitor.withToken();
  const { id } = await script.api<{ id: string }>("POST", "/terminals");
  const { socket } = await script.send(`/terminals/${id}/stream`, { headers: UPGRADE });
  run("gpasswd", "-d", leaver, allowed_group);
  await expect.poll(() => Promise.all([visitor.status("/me"), script.status("/jobs")])).toEqual([401, 403]);
  await until("the socket and the worker to end", () => socket?.readableEnded && !site.workerOf(leaver));

  for (const user of [expiring, staying]) await (await site.signIn(user)).api("GET", "/me");
  await site.stop("front");
  await site.stop("launcher");
  process.kill(site.workerOf(expiring)!, "SIGSTOP");
  run("usermod", "-e", "2001-01-01", expiring);
  await until("the worker to end", () => !site.workerOf(expiring));
  expect(site.workerOf(staying)).toBeDefined();
});

test("closing the machine for maintenance lets nobody new in, and ends no terminal", async ({
  site,
  expectedErrors,
}) => {
  expectedErrors.push(/closed for maintenance/);
  // The launcher gets a /run of its own, so that the machine itself stays open.
  const closed = [
    "unshare",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs run /run; exec "$@"',
    "sh",
    ...site.launcherCommand,
  ];
  site.launcherSettings.recheck_seconds = 1;
  site.configure();
  await site.spawn("launcher", closed, () => site.log.includes("listening on"));
  await site.startFront();
  const ada = await site.signIn("ada");
  await ada.api("POST", "/terminals");
  fs.writeFileSync(`/proc/${site.children.launcher.pid}/root/run/nologin`, "Back at 18:00\n");
  await until("several checks", () => site.log.split("refused: logins are closed").length > 8);
  expect(await ada.api("GET", "/terminals")).toMatchObject({ terminals: [{}] });
  expect(sentence((await new Visitor(site.url).trySignIn("bo")).body)).toContain(
    "closed for maintenance. Back at 18:00",
  );
});

test("a name that passes to a new account brings no sign-in or token with it", async ({ site, expectedErrors }) => {
  expectedErrors.push(/may no longer sign in/);
  const user = site.addAccount();
  await site.start();
  const visitor = await site.signIn(user);
  const script = await visitor.withToken();
  await site.stop("front");
  await site.endWorkers();
  run("usermod", "-u", String(account(user).uid + 10_000), user);
  await site.startFront();
  expect([await visitor.status("/me"), await script.status("/me")]).toEqual([401, 401]);
  expect(await (await visitor.signIn(user)).api("GET", "/tokens")).toMatchObject({ tokens: [] });
});

test("a change of groups replaces an idle worker, and a busy one offers a restart", async ({
  site,
  browseAs,
  expectedErrors,
}) => {
  expectedErrors.push(/WebSocket connection .* failed/);
  const [first, second] = [site.addGroup(), site.addGroup()];
  const user = site.addAccount();
  await site.start({}, { recheck_seconds: 1 });
  const page = await browseAs(user);
  await expect(page.getByText(`${user} on `)).toBeVisible();
  const original = site.workerOf(user);
  run("gpasswd", "-a", user, first);
  const replaced = await until("a new worker", () => site.workerOf(user) !== original && site.workerOf(user));
  expect(groupsOf(replaced)).toContain(idOf(first));

  await page.goto(`${site.url}/terminal`);
  await type(page, "true");
  run("gpasswd", "-a", user, second);
  await page.getByRole("button", { name: "Restart to apply" }).click();
  expect(site.workerOf(user)).toBe(replaced);
  await confirm(page, /Restart/, "Restart");
  await expect(page.getByRole("button", { name: "Restart to apply" })).toBeHidden();
  await page.getByRole("button", { name: /Start a new one|Try again/ }).click();
  await type(page, "id -Gn");
  await expect(screen(page)).toContainText(second);
});

test("both halves take their sockets from systemd, and workers outlive the launcher", async ({
  site,
  expectedErrors,
}) => {
  expectedErrors.push(/^(Listening|Communication|Execing)/, /the launcher at .* failed/);
  const file = site.configure();
  const activate = ["systemd-socket-activate", "-l"];
  await site.spawn("launcher", [...activate, site.launcherSocket, ...site.launcherCommand], () =>
    fs.existsSync(site.launcherSocket),
  );
  fs.chownSync(site.launcherSocket, site.front.uid, 0);
  const asFront = ["setpriv", `--reuid=${site.front.uid}`, `--regid=${site.front.gid}`, "--clear-groups"];
  const front = [
    ...activate,
    String(site.settings.listen),
    "-E",
    `HOME=${site.folder}/state`,
    ...asFront,
    site.program,
    "serve",
    "--config",
    file,
  ];
  await site.spawn("front", front, () => send(`${site.url}/healthz`).catch(() => false));

  const ada = await site.signIn("ada");
  await ada.api("POST", "/terminals");
  await site.stop("launcher");
  expect(await ada.api("GET", "/terminals")).toMatchObject({ terminals: [{}] });
  const { status, body } = await new Visitor(site.url).trySignIn("bo");
  expect([status, sentence(body)]).toEqual([503, expect.stringContaining("cannot reach accounts")]);
});

test("with a home that is missing or full, a user still signs in, deletes, and submits elsewhere", async ({
  site,
  expectedErrors,
}) => {
  expectedErrors.push(/no note was kept/);
  const [homeless, hoarder] = [site.addAccount(), site.addAccount()];
  fs.rmSync(account(homeless).home, { recursive: true });
  const { home, uid } = account(hoarder);
  run("mount", "-t", "tmpfs", "-o", `size=64k,nr_inodes=2,uid=${uid}`, "home", home);
  site.afterwards(() => run("umount", "-l", home));
  fs.writeFileSync(`${home}/big`, Buffer.alloc(64 << 10));
  run("sacctmgr", "-i", "add", "user", `${homeless},${hoarder}`, "Account=base");
  site.afterwards(() => run("sacctmgr", "-i", "remove", "user", `${homeless},${hoarder}`));
  const scratch = `${site.folder}/${unique("scratch")}`;
  run("install", "-d", "-m", "1777", scratch);
  await site.start();

  for (const [user, cause] of [
    [homeless, "do not have permission"],
    [hoarder, "the disk is full"],
  ]) {
    const visitor = await site.signIn(user);
    for (const path of ["/sessions", "/jobs", "/tiles", "/files?path=/"])
      expect(await visitor.status(path), path).toBe(200);
    const { id } = await visitor.api<{ id: string }>("POST", "/jobs", {
      script: "#!/bin/sh\ntrue\n",
      workdir: scratch,
    });
    await visitor.jobWhen(id, "completed");
    await expect(visitor.launch("cpu")).rejects.toThrow(cause);
    if (user === hoarder) expect(await visitor.status("/files?path=~/big", { method: "DELETE" })).toBe(204);
  }
});
