// A real personal portal, with a home folder of its own that goes when it is closed.

import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { Api, type Job } from "./api";
import { type Reply, type Sending, send } from "./http";
import { type Account, account, type Process, processes, ROOT, SYSTEM_PATH, until } from "./machine";

export const BINARY = process.env.PORTICO ?? join(ROOT, "target/debug/portico");
const SHELL_FILES = [".profile", ".bashrc", ".tcshrc", ".zprofile", ".zshrc"];

export class Portal extends Api {
  readonly account: Account;
  // Not in /tmp, which a real cluster's nodes would not share.
  readonly #folder = fs.mkdtempSync("/var/tmp/portico-test-");
  readonly home = join(this.#folder, "home");
  /** A copy, since the lab's users may not be able to enter the checkout. */
  readonly program = join(this.#folder, "portico");
  readonly environment: Record<string, string> = { HOME: this.home, PATH: SYSTEM_PATH, LANG: "C.UTF-8" };
  options = ["--listen", "0"];
  /** All that the front has written, over its restarts. */
  stdout = "";
  stderr = "";
  link = "";
  token = "";
  #front?: ChildProcess;

  constructor(user?: string) {
    super();
    this.account = account(user);
    fs.chmodSync(this.#folder, 0o755);
    fs.copyFileSync(BINARY, this.program, fs.constants.COPYFILE_FICLONE);
    fs.chmodSync(this.program, 0o755);
    this.write(".hushlogin", "");
    for (const name of user ? SHELL_FILES : []) {
      const file = join(this.account.home, name);
      if (fs.existsSync(file)) this.write(name, fs.readFileSync(file));
    }
  }

  get url(): string {
    return new URL(this.link).origin;
  }

  /** Writes a file of the user's, in the home folder. */
  write(name: string, content: string | Buffer, mode = 0o644): string {
    const path = join(this.home, name);
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.writeFileSync(path, content, { mode });
    for (let own = path; own !== this.#folder; own = dirname(own))
      fs.chownSync(own, this.account.uid, this.account.gid);
    return path;
  }

  get #asUser() {
    return { uid: this.account.uid, gid: this.account.gid, env: this.environment, cwd: "/" };
  }

  run(...args: string[]): string {
    return execFileSync(this.program, args, { ...this.#asUser, encoding: "utf8", stdio: "pipe" });
  }

  async start(): Promise<this> {
    const seen = this.stdout.length;
    const front = spawn(this.program, ["--no-browser", ...this.options], this.#asUser);
    this.#front = front;
    front.stdout.on("data", (text) => (this.stdout += text));
    front.stderr.on("data", (text) => (this.stderr += text));
    this.link = await until("the sign-in link", () => {
      if (front.exitCode !== null) throw new Error(`portico ended: ${this.stderr}`);
      return this.stdout.slice(seen).match(/(http:\S+)\n/)?.[1];
    });
    this.token ||= this.run("token").trim();
    return this;
  }

  async stopFront(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    if (this.#front?.kill(signal)) await once(this.#front, "exit");
  }

  /** On the port that it had, which is the default. */
  async restartFront(): Promise<void> {
    await this.stopFront("SIGKILL");
    this.options = this.options.slice(this.options[0] === "--listen" ? 2 : 0);
    await this.start();
  }

  get frontPid(): number | undefined {
    return this.#front?.pid;
  }

  /** All that this portal has started, on any host of the lab. */
  processes(): Process[] {
    return processes().filter(({ environment }) => environment.includes(`HOME=${this.home}`));
  }

  get workerPid(): number | undefined {
    return this.processes().find(({ command }) => command[0] === "portico" && command[1] === "worker")?.pid;
  }

  async killWorker(): Promise<void> {
    const pid = this.workerPid;
    if (pid) process.kill(pid, "SIGKILL");
    await until("the worker to go", () => !pid || this.workerPid !== pid);
  }

  /** With the API token. */
  send(target: string, sending: Sending = {}): Promise<Reply> {
    const headers = { authorization: `Bearer ${this.token}`, ...sending.headers };
    return send(target.startsWith("/") ? `${this.url}/api/v1${target}` : target, { ...sending, headers });
  }

  async cancelOwnJobs(): Promise<void> {
    await until("this portal's jobs to end", async () => {
      const { jobs, active } = await this.api<{ jobs: Job[]; active: number }>("GET", "/jobs");
      const own = jobs.slice(0, active).filter((job) => job.workdir.startsWith(this.home));
      await Promise.all(own.map((job) => this.send(`/jobs/${encodeURIComponent(job.id)}`, { method: "DELETE" })));
      return own.length === 0;
    });
  }

  async close(): Promise<void> {
    // Some tests leave a portal with no scheduler to ask.
    if (this.link) await this.cancelOwnJobs().catch(() => {});
    await this.stopFront();
    const files = this.workerFiles();
    await this.killWorker();
    // A shell writes its history as it goes.
    await until("this portal's processes to end", () => this.processes().length === 0);
    for (const path of [...files, this.#folder]) fs.rmSync(path, { recursive: true, force: true });
  }

  /** The worker's log, socket and lock. */
  workerFiles(): string[] {
    const pid = this.workerPid;
    const log = pid ? fs.readlinkSync(`/proc/${pid}/fd/2`) : "";
    return pid ? ["log", "sock", "lock"].map((ending) => log.replace(/log$/, ending)) : [];
  }
}
