// S1: from the click to a ready notebook, beside the same job started by hand.

import { randomBytes } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { send } from "../support/http";
import { clickTile } from "../support/jupyter";
import { runAs, until } from "../support/machine";
import type { Portal } from "../support/portal";
import { alternate, type Bench, seconds } from "./measure";

const PORT = 18_888;

/** What the tile picks on an idle lab. The time ends when Jupyter first answers, before any browser is opened. */
async function byHand(portal: Portal): Promise<void> {
  const token = randomBytes(16).toString("hex");
  const script = [
    "#!/bin/bash -l",
    "#SBATCH -A base -p gpu -q default --gres=gpu:rtxa4000:1 -c 4 --mem=32G -t 4:00:00",
    "module load Python CUDA",
    `HOME=${portal.home} JUPYTER_TOKEN=${token} exec jupyter-lab --no-browser --ip=g1 --port=${PORT}`,
  ];
  await runAs("ada", ["sbatch", `--chdir=${portal.home}`], script.join("\n"));
  const ask = () => send(`http://g1:${PORT}/api/status`, { headers: { authorization: `token ${token}` } });
  await until("Jupyter", () =>
    ask().then(
      ({ status }) => status === 200,
      () => false,
    ),
  );
}

export const launch: Bench = async (portal, home) => {
  await home.goto((await portal.start()).link);
  const byClick = async () => {
    const tab = await clickTile(home, "Launch JupyterLab on a GPU");
    await tab.waitForURL(/\.localhost:\d+\/lab/, { waitUntil: "commit" });
  };
  const byApi = async () => {
    const { state, reason } = await portal.launch("gpu");
    if (state !== "ready") throw new Error(reason);
  };
  const timed = (start: () => Promise<void>) => async () => {
    await home.getByText("4 free now").waitFor();
    // Slurm starts jobs on a one-second beat, which no contender may fall in step with.
    await setTimeout(Math.random() * 1000);
    const time = await seconds(start);
    for (const tab of home.context().pages().slice(1)) await tab.close();
    await portal.cancelOwnJobs();
    return time;
  };

  const [click, api, hand] = await alternate(
    11,
    timed(byClick),
    timed(byApi),
    timed(() => byHand(portal)),
  );
  const row = (name: string, time: number) => ({
    name,
    ours: `${time.toFixed(2)} s`,
    yardstick: `sbatch by hand: ${hand.toFixed(2)} s`,
    comparison: `${(time - hand).toFixed(2)} s more, ${(time / hand).toFixed(2)} ×`,
    target: "≤ 1 s more",
    met: time - hand <= 1,
  });
  return [row("S1 launch, by a click", click), row("S1 launch, by the API", api)];
};
