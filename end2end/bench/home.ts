// S3: the CPU time of front and worker for a warm, full Home page, beside that of one squeue.

import { readFileSync } from "node:fs";
import { send } from "../support/http";
import { runAs, unique } from "../support/machine";
import { alternate, type Bench } from "./measure";

const [PAGES, VISITS, QUERIES] = [1000, 20, 50];
const MILLISECONDS_PER_TICK = 10;
const FILLED = ["Launch JupyterLab on a GPU", "JupyterLab on g1", "sweep-", "of 112 free", "Jobs go to Slurm"];

/** User and system time, of a process or of the children that it has waited for. */
function cpuMilliseconds(stat: string, of: "own" | "children"): number {
  const fields = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .map(Number);
  const at = of === "own" ? 11 : 13;
  return (fields[at] + fields[at + 1]) * MILLISECONDS_PER_TICK;
}

export const home: Bench = async (portal, page) => {
  await (await portal.start()).launch("gpu");
  for (let job = 0; job < 20; job++) await portal.submit(`#SBATCH -J ${unique("sweep")}\nsleep 900`);
  await page.goto(portal.link);
  const [{ name, value }] = await page.context().cookies();
  const pids = [portal.frontPid, portal.workerPid];
  const used = () =>
    pids.reduce((sum: number, pid) => sum + cpuMilliseconds(readFileSync(`/proc/${pid}/stat`, "utf8"), "own"), 0);
  const each = (times: number, work: () => Promise<void>) => async () => {
    const before = used();
    for (let time = 0; time < times; time++) await work();
    return (used() - before) / times;
  };

  const render = async () => {
    const html = (await send(portal.url, { headers: { cookie: `${name}=${value}` } })).body.toString();
    const missing = FILLED.filter((text) => !html.includes(text));
    if (missing.length > 0) throw new Error(`Home lacks ${missing}`);
  };
  const visit = async () => {
    const socket = page.waitForEvent("websocket");
    await page.goto(portal.url);
    await socket;
    await page.waitForLoadState("networkidle");
  };
  const squeue = async () => {
    const loop = `for _ in $(seq ${QUERIES}); do squeue --me >/dev/null; done; cat /proc/$$/stat; true`;
    return cpuMilliseconds((await runAs("ada", ["bash", "-c", loop])).stdout, "children") / QUERIES;
  };

  const [rendered, visited, yardstick] = await alternate(5, each(PAGES, render), each(VISITS, visit), squeue);
  const row = (name: string, time: number) => ({
    name,
    ours: `${time.toFixed(2)} ms of CPU`,
    yardstick: `one squeue: ${yardstick.toFixed(2)} ms of CPU`,
    comparison: `${(time / yardstick).toFixed(2)} ×`,
  });
  return [
    { ...row("S3 Home page", rendered), target: "≤ 2 ms", met: rendered <= 2 },
    row("S3 with its live socket", visited),
  ];
};
