// Accounts, programs and processes on the machine that the tests run on.

import { execFile, execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { userInfo } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout } from "node:timers/promises";

export const ROOT = join(import.meta.dirname, "../..");
export const LAB_DIR = process.env.LAB_DIR ?? "/var/tmp/portal-lab";
export const SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin";

export interface Account {
  name: string;
  uid: number;
  gid: number;
  home: string;
}

export function account(name = userInfo().username): Account {
  // getent would take a name such as 12345 for a uid.
  const id = /^\d+$/.test(name) ? run("id", "-u", name).trim() : name;
  const [, , uid, gid, , home] = run("getent", "passwd", id).split(":");
  return { name, uid: Number(uid), gid: Number(gid), home };
}

/** Runs a program as whoever runs the tests, and throws if it fails. */
export function run(program: string, ...args: string[]): string {
  const env = { ...process.env, PATH: `${process.env.PATH}:${SYSTEM_PATH}` };
  return execFileSync(program, args, { encoding: "utf8", stdio: "pipe", env });
}

export function lab(...args: string[]): string {
  return run(join(ROOT, "end2end/lab/lab"), ...args);
}

export function findProgram(...names: string[]): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter);
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
}

export interface Outcome {
  ok: boolean;
  stdout: string;
  stderr: string;
}

export function runAs(user: string, [program, ...args]: string[], input = ""): Promise<Outcome> {
  const { uid, gid, home } = account(user);
  return new Promise((resolve) => {
    const options = { uid, gid, cwd: "/", env: { PATH: SYSTEM_PATH, HOME: home, USER: user } };
    const child = execFile(program, args, options, (error, stdout, stderr) => resolve({ ok: !error, stdout, stderr }));
    child.stdin?.on("error", () => {}).end(input);
  });
}

export interface Process {
  pid: number;
  command: string[];
  environment: string[];
}

export function processes(): Process[] {
  const read = (pid: string, file: string) => readFileSync(`/proc/${pid}/${file}`, "latin1").split("\0");
  return readdirSync("/proc").flatMap((pid) => {
    try {
      return /^\d+$/.test(pid)
        ? [{ pid: Number(pid), command: read(pid, "cmdline"), environment: read(pid, "environ") }]
        : [];
    } catch {
      return [];
    }
  });
}

/** Polls until `look` gives something. */
export async function until<T>(
  what: string,
  look: () => T | Promise<T>,
  seconds = 90,
): Promise<NonNullable<Exclude<T, false>>> {
  const deadline = Date.now() + seconds * 1000;
  while (Date.now() < deadline) {
    const found = await look();
    if (found) return found as NonNullable<Exclude<T, false>>;
    await setTimeout(20);
  }
  throw new Error(`Gave up waiting for ${what}`);
}

export function unique(name: string): string {
  return `${name}-${Math.random().toString(36).slice(2, 8)}`;
}
