// Slurm's own commands, for what tests do beside the portal.

import { readFileSync, writeFileSync } from "node:fs";
import { LAB_DIR, run, runAs, SYSTEM_PATH, until } from "./machine";
import type { Portal } from "./portal";

export const COMMANDS = ["sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "squeue", "sshare", "sstat"];

/** Submits from a shell, in the portal's home folder. */
export async function sbatch(portal: Portal, ...options: string[]): Promise<string> {
  const command = ["sbatch", "--parsable", `--chdir=${portal.home}`, ...options];
  const { ok, stdout, stderr } = await runAs(portal.account.name, command);
  if (!ok) throw new Error(stderr);
  return stdout.trim();
}

export function fieldOf(id: string, field: string): string {
  return run("squeue", "-ah", "-t", "all", "-j", id, "-O", `${field}:0`).replace(/\n$/, "");
}

/** Slurm's real commands, which fail in the given way while the file `fault` exists. */
export function withFaults(portal: Portal, faults: Record<string, string>): Promise<Portal> {
  for (const name of COMMANDS) {
    const fault = `if [ -e ${portal.home}/fault ]; then ${faults[name] ?? ":"}; fi`;
    portal.write(`bin/${name}`, `#!/bin/sh\n${fault}\nexec /usr/bin/${name} "$@"\n`, 0o755);
  }
  portal.environment.PATH = `${portal.home}/bin:${SYSTEM_PATH}`;
  return portal.start();
}

/** Hides each user's jobs from the others, until what it gives is called. */
export async function makeJobsPrivate(): Promise<() => void> {
  const overrides = `${LAB_DIR}/etc/slurm.local.conf`;
  const before = readFileSync(overrides, "utf8");
  const configure = (text: string) => {
    writeFileSync(overrides, text);
    run("scontrol", "reconfigure");
  };
  configure(`${before}PrivateData=jobs\n`);
  await until("Slurm to take it up", () => /PrivateData += jobs/.test(run("scontrol", "show", "config")));
  return () => configure(before);
}

/** Gives a finished job another record in accounting, for what the lab cannot bring about, and an id that the queue lacks. */
export async function rewriteRecord(id: string, assignments: string): Promise<string> {
  const moved = String(Number(id) + 30_000_000);
  const statement = `update lab_job_table set id_job=${moved}, ${assignments}
    where id_job=${Number(id)} and time_end > 0 and script_hash_inx > 0; select row_count()`;
  const database = ["--no-defaults", "-N", "-S", `${LAB_DIR}/run/mariadb/socket`, "slurm_acct_db"];
  await until("accounting to have all of the job", () => run("mariadb", ...database, "-e", statement).trim() === "1");
  return moved;
}

/** The same seed gives the same choices. */
export function seeded(seed: number) {
  const next = () => (seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
  return {
    pick: <T extends unknown[]>(...all: T): T[number] => all[Math.floor(next() * all.length)],
    maybe: (chance: number, text: string) => (next() < chance ? text : ""),
  };
}
