// bo has a shell on the login node and on ada's compute node, and gets nothing of hers.

import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { clickTile, newNotebook, runCell } from "../../support/jupyter";
import { account, processes, runAs } from "../../support/machine";
import type { Session } from "../../support/api";
import { Portal } from "../../support/portal";
import { expect, test } from "../../support/test";

const CURL = ["curl", "--silent", "--show-error", "--noproxy", "*", "--max-time", "20"];
const CONNECT = ["python3", "-c", "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"];

function sessionFile(portal: Portal, session: Session, name: string): string {
  return join(portal.home, ".local/share/portico/slurm-lab/sessions", session.id, name);
}

const readJson = (path: string) => JSON.parse(fs.readFileSync(path, "utf8"));

test("another account cannot reach a notebook at the portal, at the node's port, or on the node", async ({
  home,
  portal,
}) => {
  const tab = await clickTile(home, "Launch JupyterLab on a GPU");
  await newNotebook(tab);
  const printed = await runCell(tab, "import os; print(os.environ['PORTICO_RUNTIME_DIR'])");
  await expect(printed).toContainText("/portico-job-");
  const runtime = (await printed.innerText()).trim();
  const [session] = (await portal.api<{ sessions: Session[] }>("GET", "/sessions")).sessions;

  // A browser would send these to anything that bo serves on localhost.
  const cookies = (await home.context().cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
  const withCookies = (user: string, url: string) => runAs(user, [...CURL, "--fail", "--cookie", cookies, url]);
  for (const url of [`${session.url}api/status`, `${portal.url}/api/v1/sessions`]) {
    expect((await withCookies("root", url)).ok).toBe(true);
    expect((await withCookies("bo", url)).stderr).toContain("401");
  }

  const own = await new Portal("bo").start();
  try {
    for (const url of [`${session.url}api/status`, `${portal.url}/api/v1/sessions`]) {
      for (const credentials of [[], ["--header", `Authorization: Bearer ${own.token}`]]) {
        expect((await runAs("bo", [...CURL, ...credentials, url])).stdout).toContain('"code":"not_signed_in"');
      }
    }
    const throughOwnPortal = await own.send(`${own.url.replace("//", `//${session.id}.`)}/api/status`);
    expect(throughOwnPortal.status).toBe(404);
  } finally {
    await own.close();
  }

  const { port } = readJson(sessionFile(portal, session, "address.json"));
  const overTls = await runAs("bo", [...CURL, "--insecure", `https://${session.node}:${port}/api/status`]);
  expect(overTls).toMatchObject({
    ok: false,
    stdout: "",
    stderr: expect.stringMatching(/certificate required|reset by peer|Broken pipe/),
  });
  expect(await runAs("bo", [...CURL, `http://${session.node}:${port}/api/status`])).toMatchObject({
    ok: false,
    stdout: "",
  });
  expect((await runAs("bo", ["cat", sessionFile(portal, session, "access.json")])).stderr).toContain(
    "Permission denied",
  );

  const onNode = (command: string[]) =>
    runAs("bo", ["srun", "--partition=gpu", `--nodelist=${session.node}`, ...command]);
  const sockets = fs.readdirSync(runtime).filter((name) => fs.statSync(join(runtime, name)).isSocket());
  expect(sockets).toEqual(expect.arrayContaining(["app.sock", expect.stringMatching(/^kernel-.*ipc-1$/)]));
  for (const socket of sockets)
    expect((await onNode([...CONNECT, join(runtime, socket)])).stderr).toContain("Permission denied");
  // Besides slurmd and the relay there is only ipykernel's port for its forked children's output, which runs nothing.
  const listening = (await onNode(["ss", "--no-header", "--listening", "--tcp", "--numeric"])).stdout.match(
    /\S+:\d+/g,
  )!;
  const others = listening.filter((address) => !address.endsWith(":6818") && !address.endsWith(`:${port}`));
  expect(others.length).toBeLessThanOrEqual(1);
  expect(others.filter((address) => !address.startsWith("127.0.0.1:"))).toEqual([]);
});

test.describe(() => {
  test.use({ user: "cy" });
  test("another account cannot reach the worker's socket, even by making its folder first", async ({ unstarted }) => {
    const usual = `/tmp/portico-${account("cy").uid}`;
    fs.rmSync(usual, { recursive: true, force: true });
    expect((await runAs("bo", ["mkdir", "--mode=777", usual, `${usual}-0`])).ok).toBe(true);
    try {
      const portal = await unstarted.start();
      expect(await portal.api("GET", "/me")).toMatchObject({ user: "cy" });
      const socket = portal.workerFiles()[1];
      expect([...fs.readdirSync(usual), ...fs.readdirSync(`${usual}-0`)]).toEqual([]);
      expect((await runAs("bo", [...CONNECT, socket])).stderr).toContain("Permission denied");
      expect((await runAs("cy", [...CONNECT, socket])).ok).toBe(true);
      expect(fs.statSync(dirname(socket)).mode & 0o777).toBe(0o700);
    } finally {
      for (const folder of [usual, `${usual}-0`]) fs.rmdirSync(folder);
    }
  });
});

test("the worker answers no other account, even one that the file system lets in", async ({
  portal,
  expectedErrors,
}) => {
  expectedErrors.push(/refused a connection from another account/);
  const ask = (user: string) =>
    runAs(user, [...CURL, "--unix-socket", portal.workerFiles()[1], "http://localhost/api/v1/me"]);
  expect((await ask("ada")).stdout).toContain('"user":"ada"');
  expect(await ask("root")).toMatchObject({ ok: false, stdout: "" });
});

test("no secret is in a command line, an environment, a lasting URL, a log or the database", async ({
  home,
  portal,
  context,
}) => {
  const urls: string[] = [];
  context.on("request", (request) => urls.push(request.url()));
  const tab = await clickTile(home, "Launch JupyterLab on a GPU");
  tab.on("websocket", (socket) => urls.push(socket.url()));
  await newNotebook(tab);
  await expect(await runCell(tab, "print(1)")).toHaveText("1");
  const [session] = (await portal.api<{ sessions: Session[] }>("GET", "/sessions")).sessions;

  const { secret, keys } = readJson(sessionFile(portal, session, "access.json"));
  const cookies = (await context.cookies()).filter(({ name }) => name.startsWith("portico-"));
  const pass = cookies.find(({ name }) => name === "portico-app")!.value;
  const lasting = [secret, keys.relay.key, keys.worker.key, portal.token, ...cookies.map(({ value }) => value)];
  const once = [portal.link, urls.find((url) => url.includes("ticket="))!].map((url) => url.match(/=(\w{48})/)![1]);

  const places = {
    processes: JSON.stringify(processes()),
    slurm: (
      await runAs("ada", [
        "sh",
        "-c",
        `scontrol show job ${session.job_id}; scontrol write batch_script ${session.job_id} -`,
      ])
    ).stdout,
    logs: [
      portal.stderr,
      ...[portal.workerFiles()[0], sessionFile(portal, session, "log")].map((log) => fs.readFileSync(log)),
    ].join(),
    addresses: [home.url(), tab.url(), session.url].join(),
  };
  expect(places.slurm).toContain("relay");
  expect(places.logs).toContain("Kernel started");
  for (const [place, text] of Object.entries(places)) {
    expect(
      [...lasting, ...once].filter((value) => text.includes(value)),
      place,
    ).toEqual([]);
  }
  expect(lasting.filter((value) => (urls.join() + portal.stdout).includes(value))).toEqual([]);
  const database = fs.readFileSync(join(portal.home, ".local/state/portico/portico.db"), "latin1");
  expect([portal.token, pass, ...once].filter((value) => database.includes(value))).toEqual([]);
});
