// A real site on the lab: the launcher as root, the front as an account of its own, and PAM's rules from packaging/.

import { type ChildProcess, type SpawnOptions, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { basename, dirname, join } from "node:path";
import { LAB_CA, send } from "./http";
import { account, lab, processes, ROOT, run, SYSTEM_PATH, unique, until } from "./machine";
import { BINARY } from "./portal";
import { ISSUER, Visitor } from "./visitor";

type Value = string | number | boolean | string[];
type Table = { [key: string]: Value | undefined };
export type Settings = { [key: string]: Value | Table | Table[] | undefined };

/** Below those that the kernel hands out. Each site takes two, and a proxy before it the same two. */
let nextPort = 20_000 + 2 * Math.floor(Math.random() * 4000);

function toml(settings: Settings): string {
  const isTable = (value: unknown) => typeof value === "object" && typeof [value].flat()[0] === "object";
  const set = Object.entries(settings).filter(([, value]) => value !== undefined);
  const plain = set.filter(([, value]) => !isTable(value)).map(([key, value]) => `${key} = ${JSON.stringify(value)}\n`);
  const tables = set
    .filter(([, value]) => isTable(value))
    .map(([key, value]) =>
      Array.isArray(value)
        ? value.map((table) => `[[${key}]]\n${toml(table as Table)}`)
        : `[${key}]\n${toml(value as Table)}`,
    );
  return [...plain, ...tables.flat()].join("");
}

function kill(pid: number): void {
  try {
    process.kill(pid, "SIGKILL");
  } catch {
    // It has just ended.
  }
}

export class Site {
  readonly front = account("lab-front");
  readonly folder = fs.mkdtempSync("/var/tmp/portico-site-");
  readonly program = join(this.folder, "portico");
  readonly launcherProgram = join(this.folder, "portico-launcher");
  readonly launcherSocket = join(this.folder, "run/launcher.sock");
  readonly httpSocket = join(this.folder, "run/http.sock");
  readonly pamFile = join("/etc/pam.d", basename(this.folder).toLowerCase());
  readonly port = (nextPort += 2);
  readonly oidc = {
    issuer: ISSUER,
    client_id: "portal",
    client_secret_file: join(this.folder, "secret"),
    username_claim: "preferred_username",
    ca_file: LAB_CA,
  };
  /** portico.toml and launcher.toml. ada is the administrator. */
  readonly settings: Settings = {
    url: `https://portal.lab.test:${this.port}`,
    listen: `${run("getent", "hosts", "portal.lab.test").split(" ")[0]}:${this.port}`,
    state_dir: join(this.folder, "state"),
    launcher: this.launcherSocket,
    admin_group: "ada",
    node_binary: this.program,
    tls: { certificate: join(this.folder, "certificate.pem"), key: join(this.folder, "key.pem") },
    oidc: this.oidc,
  };
  readonly launcherSettings: Settings = {
    socket: this.launcherSocket,
    front_user: this.front.name,
    worker: this.program,
    pam_service: basename(this.pamFile),
  };
  /** All that front, launcher and proxy have logged. */
  log = "";
  readonly children: Record<string, ChildProcess> = {};
  readonly #afterwards: (() => void)[] = [];

  constructor() {
    fs.chmodSync(this.folder, 0o755);
    for (const program of [this.program, this.launcherProgram]) {
      fs.copyFileSync(join(dirname(BINARY), basename(program)), program, fs.constants.COPYFILE_FICLONE);
      fs.chmodSync(program, 0o755);
    }
    fs.copyFileSync(join(ROOT, "packaging/pam/portico"), this.pamFile);
    fs.mkdirSync(join(this.folder, "state"));
    this.write("secret", "portal-secret\n", 0o600);
    lab("certificate", this.folder);
    run("chown", this.front.name, ...["state", "secret", "key.pem"].map((name) => join(this.folder, name)));
  }

  get url(): string {
    return String(this.settings.url);
  }

  write(name: string, content: string | Buffer, mode = 0o644): string {
    const path = join(this.folder, name);
    fs.writeFileSync(path, content, { mode });
    return path;
  }

  /** Writes both files, and gives the path of the front's. */
  configure(): string {
    this.write("launcher.toml", toml(this.launcherSettings));
    return this.write("portico.toml", toml(this.settings));
  }

  get asFront(): SpawnOptions {
    const env = { HOME: join(this.folder, "state"), PATH: SYSTEM_PATH };
    return { uid: this.front.uid, gid: this.front.gid, cwd: "/", env };
  }

  /** It is ended with the site. */
  async spawn(name: string, [program, ...args]: string[], isReady: () => unknown, options: SpawnOptions = {}) {
    const child = (this.children[name] = spawn(program, args, options));
    child.stderr?.on("data", (text) => (this.log += text));
    await until(`the ${name}`, () => {
      if (child.exitCode !== null) throw new Error(`The ${name} ended: ${this.log}`);
      return isReady();
    });
  }

  #said(words: string): () => boolean {
    const seen = this.log.length;
    return () => this.log.includes(words, seen);
  }

  get launcherCommand(): string[] {
    return [this.launcherProgram, "--config", join(this.folder, "launcher.toml")];
  }

  startLauncher(): Promise<void> {
    this.configure();
    return this.spawn("launcher", this.launcherCommand, this.#said("listening on"));
  }

  startFront(): Promise<void> {
    return this.spawn(
      "front",
      [this.program, "serve", "--config", this.configure()],
      this.#said("is serving"),
      this.asFront,
    );
  }

  async start(settings: Settings = {}, launcherSettings: Settings = {}): Promise<this> {
    Object.assign(this.settings, settings);
    Object.assign(this.launcherSettings, launcherSettings);
    await this.startLauncher();
    await this.startFront();
    return this;
  }

  /** With packaging/nginx.conf, changed only in its name, ports and paths, and then by `edit`. */
  async startBehindNginx(settings: Settings = {}, edit = (text: string) => text): Promise<this> {
    const address = String(this.settings.listen).split(":")[0];
    await this.start({ listen: this.httpSocket, tls: undefined, ...settings });
    const example = fs
      .readFileSync(join(ROOT, "packaging/nginx.conf"), "utf8")
      .replace("listen 443", `listen ${address}:${this.port}`)
      .replace("listen 8443", `listen ${address}:${this.port + 1}`)
      .replace("hpc.example.org", "portal.lab.test")
      .replace("/run/portico/http.sock", this.httpSocket)
      .replaceAll("/etc/portico", this.folder);
    const around = `daemon off; user www-data ${this.front.name}; pid ${this.folder}/nginx.pid; events {}`;
    const file = this.write("nginx.conf", `${around}\nhttp {\n${edit(example)}}\n`);
    const answers = () => send(`${this.url}/healthz`).catch(() => false);
    await this.spawn("proxy", ["/usr/sbin/nginx", "-e", "stderr", "-c", file], answers);
    return this;
  }

  async stop(name: string, signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    const child = this.children[name];
    if (child?.exitCode === null && child.kill(signal)) await once(child, "exit");
  }

  /** Runs `portico` to its end, as root. */
  portico(...args: string[]): { status: number | null; said: string } {
    const { status, stdout, stderr } = spawnSync(this.program, args, { encoding: "utf8", env: { PATH: SYSTEM_PATH } });
    return { status, said: stdout + stderr };
  }

  signIn(user: string): Promise<Visitor> {
    return new Visitor(this.url).signIn(user);
  }

  /** Front, launcher, workers, and the holders of their PAM sessions. */
  processes(): { pid: number; uid: number; role: string }[] {
    return processes().flatMap(({ pid, command }) => {
      try {
        const isOwn = fs.readlinkSync(`/proc/${pid}/exe`).startsWith(this.folder);
        return isOwn
          ? [{ pid, uid: fs.statSync(`/proc/${pid}`).uid, role: command[3] === "--answer" ? command[3] : command[1] }]
          : [];
      } catch {
        return [];
      }
    });
  }

  workerOf(user: string): number | undefined {
    const { uid } = account(user);
    return this.processes().find((found) => found.role === "site-worker" && found.uid === uid)?.pid;
  }

  /** A new account with a new home, which Slurm does not know. Both go with the site. */
  addAccount(options: string[] = [], name = unique("t")): string {
    fs.mkdirSync(join(this.folder, "home"), { recursive: true });
    run(
      "useradd",
      "--badname",
      "-N",
      "-m",
      "-d",
      join(this.folder, "home", name),
      "-p",
      "*",
      "-s",
      "/bin/bash",
      ...options,
      name,
    );
    this.afterwards(() => spawnSync("/usr/sbin/userdel", ["-f", name]));
    return name;
  }

  addGroup(): string {
    const name = unique("g");
    run("groupadd", name);
    this.afterwards(() => run("groupdel", name));
    return name;
  }

  afterwards(undo: () => void): void {
    this.#afterwards.unshift(undo);
  }

  async endWorkers(): Promise<void> {
    // The launcher may be starting one more, and what holds a session goes last.
    await until("the workers to end", () => {
      const all = this.processes();
      for (const { pid } of all.filter(({ role }) => role === "site-worker")) kill(pid);
      return !all.some(({ role }) => ["site-worker", "--answer"].includes(role));
    });
  }

  /** Gives what the users' workers had logged. */
  async close(): Promise<string> {
    for (const name of Object.keys(this.children).reverse()) await this.stop(name);
    const workers = this.processes().filter(({ role }) => role === "site-worker");
    const logs = workers.map(({ pid }) => fs.readFileSync(`/proc/${pid}/fd/2`, "utf8"));
    await this.endWorkers();
    const started = this.log.matchAll(/"started worker \d+","user":"(.*?)"/g);
    const users = [...new Set([...started].map(([, user]) => user))].map((user) => account(user));
    const queue = () =>
      run("squeue", "-aho", "%A %U")
        .split("\n")
        .map((line) => line.split(" "));
    const jobs = () => queue().flatMap(([id, owner]) => (users.some(({ uid }) => String(uid) === owner) ? [id] : []));
    if (jobs().length > 0) run("scancel", ...jobs());
    await until("the users' jobs to end", () => jobs().length === 0);
    for (const { pid } of this.processes().filter(({ role }) => role === "worker")) kill(pid);
    await until("this site's processes to end", () => this.processes().length === 0);
    for (const { uid, home } of users) {
      for (const path of [".local/share/portico", ".jupyter", "site-test"])
        fs.rmSync(join(home, path), { recursive: true, force: true });
      fs.rmSync(`/tmp/portico-${uid}/site-worker.log`, { force: true });
    }
    for (const undo of this.#afterwards) undo();
    for (const path of [this.folder, this.pamFile]) fs.rmSync(path, { recursive: true, force: true });
    return logs.join("");
  }
}
