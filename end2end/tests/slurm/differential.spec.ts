// The same seeded input goes to Portico and to Slurm. SEED picks other input.

import { run, runAs, until } from "../../support/machine";
import { Portal } from "../../support/portal";
import { fieldOf, seeded } from "../../support/slurm";
import { expect, test } from "../../support/test";

const SEED = Number(process.env.SEED ?? 1);
const [REQUESTS, AT_ONCE, SCRIPTS] = [320, 16, 200];
/** Slurm's reasons for a job that only waits for others. */
const PASSING = /^(None|Priority|Resources|Cleaning|QOSMaxJobsPerUserLimit|Nodes required.*|ReqNodeNotAvail.*)$/;

interface Verdict {
  problems: { field: string; message: string }[];
  warnings: { message: string; is_note?: boolean }[];
  cost: { billing: number; most_billing: number } | null;
  options: Record<string, string>;
}

interface Trial {
  user: string;
  line: string;
  /** Absent for a job that never ran. */
  ran?: { billing: number; nodes: string; count: string };
  said?: string;
}

function request({ pick, maybe }: ReturnType<typeof seeded>): Trial {
  const user = pick("ada", "ada", "ada", "ada", "ada", "bo", "bo", "cy", "cy", pick("dee", "bo"));
  const partition = pick("compute", "compute", "gpu", "gpu", "vision", "scavenger", pick("compute,gpu", "", "Gpu"));
  const places: Record<string, string> = {
    vision: `-A vision -q ${pick("medium", "high")}`,
    scavenger: "-q scavenger",
  };
  const fitting = places[partition];
  const any = `${maybe(0.3, `-A ${pick("vision", "base", "VISION")}`)} ${maybe(0.7, `-q ${pick("medium", "medium", "high", "default")}`)}`;
  const model = maybe(0.4, pick("rtxa4000:", "rtxa4000:", "p100:", "p100:", "a100:"));
  const gpus = pick(
    `--gres=gpu:${model}${pick(1, 1, 2, 4)}`,
    `--gpus=${model}${pick(1, 2, 3, 6)}`,
    `--gpus-per-node=${model}1`,
  );
  const withGpus = maybe(partition === "compute" ? 0.05 : 0.6, gpus);
  const parts = [
    partition && `-p ${partition}`,
    pick(fitting, fitting, fitting, fitting, any) ?? any,
    withGpus,
    pick(
      "",
      "",
      "",
      `-N ${pick(1, 2, 2, 3, "1-2")}`,
      `-n ${pick(2, 4, 8, 40)}`,
      `-N ${pick(1, 2)} -n ${pick(1, 2, 4)}`,
      `-N ${pick(1, 2)} --ntasks-per-node=${pick(1, 2, 4)}`,
    ),
    pick("", "", `-c ${pick(2, 2, 3, 4, 4, 5, 8, 16, 33)}`, withGpus && maybe(0.4, `--cpus-per-gpu=${pick(2, 4, 9)}`)),
    pick(
      "",
      `--mem=${pick("500M", "4G", "16G", "32G", "33G", "64G", "129G", 0)}`,
      `--mem-per-cpu=${pick("512M", "2G", "9G")}`,
      withGpus && maybe(0.5, `--mem-per-gpu=${pick("4G", "40G")}`),
    ),
    maybe(0.4, `-t ${pick("10", "12:00:00", "1-12", "1-12:01", "3-0", "7-0", "7-00:00:01")}`),
    maybe(0.08, "--exclusive"),
    maybe(0.1, `-C ${pick("avx2", "epyc", "pascal", "ampere&avx2", "xeon|epyc", "arm")}`),
    maybe(0.1, pick("-w c1", "-w g1", "-w g2", "-x c1", "-x g1", "-x c[1-2]", "-w g[1-2]", "-x c9")),
  ];
  return { user, line: parts.join(" ").replace(/ +/g, " ").trim() };
}

const scriptOf = (line: string) => `#!/bin/sh\n#SBATCH ${line}\ntrue\n`;
const passes = () => Number(run("sdiag").match(/Total cycles:\s+(\d+)/)?.[1]);

/** A job never runs if it still waits on an idle cluster, after the scheduler has been round several times. */
async function askSlurm(trials: Trial[]): Promise<void> {
  const open = new Map<string, Trial>();
  for (const trial of trials) {
    const { ok, stdout, stderr } = await runAs(
      trial.user,
      ["sbatch", "--parsable", "--no-requeue", "-o/dev/null"],
      scriptOf(trial.line),
    );
    if (ok) open.set(stdout.trim(), trial);
    else trial.said = stderr;
  }
  let [idleSince, seen] = [passes(), ""];
  await until("Slurm's verdicts", () => {
    const format = "JobID:0|,State:0|,Reason:0|,NodeList:0|,NumNodes:0|,tres-alloc:0";
    const all = run("squeue", "-ah", "-t", "all", "-O", format).split("\n");
    const rows = all.map((row) => row.split("|")).filter(([id]) => open.has(id));
    for (const [id, , , nodes, count, tres] of rows.filter(([, state]) => !/PENDING|RUNNING|ING$/.test(state))) {
      open.get(id)!.ran = { billing: Number(tres.match(/billing=(\d+)/)?.[1]), nodes, count };
      open.delete(id);
    }
    const now = rows.map(([id, state]) => id + state).join();
    if (now !== seen || rows.some(([, state]) => state !== "PENDING")) [idleSince, seen] = [passes(), now];
    else if (passes() >= idleSince + 2) {
      // One that can never have its resources holds up those behind it.
      const stuck = rows.filter(([, , reason]) => !PASSING.test(reason));
      const first = rows.filter(([, , reason]) => reason !== "Priority" && passes() >= idleSince + 6);
      for (const [id, , reason] of stuck.length > 0 ? stuck : first) {
        open.get(id)!.said = reason;
        open.delete(id);
        run("scancel", id);
      }
    }
    return open.size === 0;
  });
}

test("the checker's verdicts and costs are Slurm's", async ({ portal }) => {
  test.setTimeout(600_000);
  const random = seeded(SEED);
  const trials = Array.from({ length: REQUESTS }, () => request(random));
  for (let from = 0; from < REQUESTS; from += AT_ONCE) await askSlurm(trials.slice(from, from + AT_ONCE));

  const faults: string[] = [];
  let refused = 0;
  for (const user of ["ada", "bo", "cy", "dee"]) {
    const own = user === "ada" ? portal : await new Portal(user).start();
    const check = (line: string) => own.api<Verdict>("POST", "/jobs/check", { script: scriptOf(line) });
    for (const { line, ran, said } of trials.filter((trial) => trial.user === user)) {
      const { problems, warnings, cost } = await check(line);
      const fault = (what: string) => faults.push(`${user} ${line}: ${what}`);
      if (!ran) {
        refused += Math.min(problems.length, 1);
        if (problems.length === 0 && warnings.every((warning) => warning.is_note)) fault(`not flagged (${said})`);
        continue;
      }
      if (problems.length > 0) fault(`ran, but ${problems[0].message}`);
      // Where nodes differ or the job may be spread, the cost depends on which Slurm picks.
      const placed =
        cost?.billing === ran.billing ? cost : (await check(`${line} -N ${ran.count} -w ${ran.nodes}`)).cost;
      if (placed?.billing !== ran.billing || ran.billing > (cost?.most_billing ?? 0))
        fault(`billed ${ran.billing} on ${ran.nodes}, not ${placed?.billing} and at most ${cost?.most_billing}`);
    }
    if (own !== portal) await own.close();
  }
  const never = trials.filter(({ ran }) => !ran).length;
  console.log(`${REQUESTS - never} ran. Of the ${never} others, ${refused} were refused outright.`);
  expect(faults).toEqual([]);
  expect(Math.min(never, REQUESTS - never)).toBeGreaterThan(REQUESTS / 4);
  expect(refused / never).toBeGreaterThanOrEqual(0.95);
});

function script({ pick, maybe }: ReturnType<typeof seeded>): string {
  const gap = () => pick(" ", " ", "\t", "  ");
  const spelled = (short: string, longs: string[], value: string | number) =>
    pick(
      `--${pick(...longs)}=${value}`,
      `--${pick(...longs)}${gap()}${value}`,
      short ? `-${short}${pick("", gap())}${value}` : `--${longs[0]}=${value}`,
    );
  const text = () =>
    pick(
      "run",
      "é-ü",
      '"a b"',
      "'a \"b\"'",
      '"it\'s"',
      "a\\#b",
      '"a#b"',
      "a#b",
      "a=b",
      "$HOME",
      "~/x",
      '"a\\"b"',
      "'a\\\\b'",
      "a'b c'd",
      pick("a b", "'open", '""', "hetjobs"),
    );
  const option = () =>
    pick(
      () => spelled("J", ["job-name", "job", "job-n"], text()),
      () => spelled("", ["comment", "comm"], text()),
      () => spelled("c", ["cpus-per-task", "cpus-per-t"], pick(1, 2, 3)),
      () => spelled("t", ["time"], pick("5", "1:30", "01:00:00", "1-2", "1-2:3", "0-0:0:61")),
      () => spelled("p", ["partition", "part"], pick("gpu", "compute")),
      () => spelled("", ["mem"], pick("512", "2G", "2g", "3GB", "4096K", pick("100M", "1.5G", "1GiB"))),
      () => pick("-v", "-vc2", "-Oc 1", "--no-requeue", "--nice=5", "--requeue", pick("--nice 5", "-t")),
    )();
  const line = () =>
    pick(
      ...Array<() => string>(8).fill(
        () => `#SBATCH${gap()}${option()}${maybe(0.3, gap() + option())}${maybe(0.2, pick(" # -c 4", " ", "\t#x"))}`,
      ),
      () => pick("", "  ", "# a comment", "\t# indented", "#SBATCH", "#SBATCH-c2"),
      () => pick("##SBATCH ", "# SBATCH ", " #SBATCH ", "#sbatch ") + option(),
      () => maybe(0.5, "date"),
    )();
  return `#!/bin/sh\n${Array.from({ length: pick(1, 3, 5, 7) }, line).join("\n")}\ntrue\n`;
}

test("directives are read as sbatch reads them", async ({ portal }) => {
  test.slow();
  const random = seeded(SEED);
  let accepted = 0;
  for (const text of Array.from({ length: SCRIPTS }, () => script(random))) {
    const { problems, options } = await portal.api<Verdict>("POST", "/jobs/check", { script: text });
    const submit = async (input: string, ...more: string[]) => {
      const { ok, stdout } = await runAs("ada", ["sbatch", "--parsable", "--hold", ...more], input);
      if (!ok) return undefined;
      const fields = ["Name", "Comment", "cpus-per-task", "TimeLimit", "Partition", "MinMemory", "Nice", "Requeue"];
      const record = fieldOf(stdout.trim(), fields.join(":0|,"));
      run("scancel", stdout.trim());
      return record;
    };
    const ofScript = await submit(text);
    // An option that lacks its value takes the next line's option for it, which Portico refuses as a slip.
    if (ofScript !== undefined && /needs a value/.test(problems[0]?.message ?? "")) continue;
    expect.soft(problems.length === 0, `${text}${problems[0]?.message}`).toBe(ofScript !== undefined);
    if (ofScript === undefined) continue;
    const asRead = Object.entries(options).map(([name, value]) =>
      value || name === "comment" ? `--${name}=${value}` : `--${name}`,
    );
    expect.soft(await submit("#!/bin/sh\ntrue\n", ...asRead), text).toBe(ofScript);
    accepted++;
  }
  expect(accepted).toBeGreaterThan(SCRIPTS / 2);
});
