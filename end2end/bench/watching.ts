// J2: how often Slurm is asked while 100 users watch, in three tabs each, and their jobs come and go.

import { chmodSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { runAs } from "../support/machine";
import type { Site } from "../support/site";
import { COMMANDS, makeJobsPrivate } from "../support/slurm";
import { crowd, openHome, openTab, REFETCHED } from "./crowd";
import type { SiteBench } from "./measure";

const [USERS, NOTEBOOKS, MINUTES, JOB_EVERY_MS] = [100, 3, 3, 1000];
/** Polls are quicker for a while after a user has done something. */
const SETTLE_MS = 60_000;

/** Puts a counter before each of Slurm's commands, first on the workers' path. */
function countCalls(site: Site): () => string[] {
  const log = site.write("calls", "");
  chmodSync(log, 0o666);
  for (const name of COMMANDS) {
    const path = `/usr/local/bin/${name}`;
    writeFileSync(path, `#!/bin/bash\necho $UID ${name} >>${log}\nexec /usr/bin/${name} "$@"\n`, {
      mode: 0o755,
      flag: "wx",
    });
    site.afterwards(() => rmSync(path));
  }
  return () => readFileSync(log, "utf8").split("\n").filter(Boolean);
}

/** Gives the calls a minute. */
async function watch(site: Site, thirdTab: string): Promise<number> {
  const calls = countCalls(site);
  await site.start();
  const users = crowd(USERS);
  const sbatch = (user: string, ...options: string[]) =>
    runAs(user, ["/usr/bin/sbatch", "-o/dev/null", "-qmedium", ...options]);
  for (const [index, user] of users.entries()) {
    await sbatch(user, "--begin=now+1day", "--wrap=true");
    const visitor = await openHome(site, user);
    for (const page of ["mine", thirdTab]) {
      for (const path of new Set(Object.values(REFETCHED[page]).flat())) await visitor.api("GET", path);
      await openTab(visitor, page);
    }
    if (index < NOTEBOOKS) await visitor.launch("cpu");
  }
  const jobs = setInterval(() => sbatch(users[Math.floor(Math.random() * USERS)], "--wrap=sleep 20"), JOB_EVERY_MS);
  await setTimeout(SETTLE_MS);
  const before = calls().length;
  await setTimeout(MINUTES * 60_000);
  clearInterval(jobs);
  return (calls().length - before) / MINUTES;
}

export const watching: SiteBench = async (site) => {
  const total = await watch(site, "all");
  return [
    {
      name: `J2 ${USERS} users watching`,
      ours: `${total.toFixed(1)} calls a minute`,
      target: "≤ 30",
      met: total > 0 && total <= 30,
    },
  ];
};

export const watchingPrivately: SiteBench = async (site) => {
  site.afterwards(await makeJobsPrivate());
  const each = (await watch(site, "cluster")) / USERS;
  return [
    {
      name: "J2 under PrivateData",
      ours: `${each.toFixed(1)} calls a minute for each`,
      target: "≤ 6",
      met: each > 0 && each <= 6,
    },
  ];
};
