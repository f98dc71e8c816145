// J1 and J3: pages of a 10,000-job queue beside squeue, and submitting beside sbatch.

import type { Page } from "@playwright/test";
import { run, runAs, unique, until } from "../support/machine";
import type { Site } from "../support/site";
import type { Visitor } from "../support/visitor";
import { visitorAt } from "./crowd";
import { alternate, type Row, type SiteBench, seconds } from "./measure";

const [ARRAYS, TASKS] = [250, 40];
const pick = <T>(...all: T[]) => all[Math.floor(Math.random() * all.length)];
const offset = () => `offset=${200 * Math.floor(Math.random() * 49)}`;
const milliseconds = async (work: () => Promise<unknown>) => 1000 * (await seconds(work));

const VIEWS = {
  page: () => `scope=all&${offset()}`,
  "sort by name": () => `scope=all&sort=name&reverse=${pick(true, false)}&${offset()}`,
  "other sorts": () => `scope=all&sort=${pick("user", "state", "partition", "submitted", "time")}&${offset()}`,
  search: () => `scope=all&search=${pick("fit", "sweep+gpu", "bo", "1_2", "none")}&sort=name`,
  "arrays as rows": () => `scope=all&group=true&state=waiting&sort=name`,
  "my own": () => `sort=name&offset=${pick(0, 200, 400)}`,
};

/** Timed inside the shell, so that starting that does not count. */
async function inShell(command: string): Promise<number> {
  const { ok, stdout, stderr } = await runAs("ada", [
    "bash",
    "-ec",
    `a=$EPOCHREALTIME; ${command} >/dev/null; echo $a $EPOCHREALTIME`,
  ]);
  if (!ok) throw new Error(stderr);
  const [start, end] = stdout.split(" ").map(Number);
  return (end - start) * 1000;
}

/** Looks at each frame. Playwright's own way needs `eval`, which the page forbids. */
const drawn = (page: Page, condition: string) =>
  page.evaluate(`new Promise(function look(done) { ${condition} ? done() : requestAnimationFrame(() => look(done)) })`);

async function fillQueue(): Promise<void> {
  for (let array = 0; array < ARRAYS; array++) {
    const options = [`-J${unique(pick("fit", "Sweep", "md"))}`, `-p${pick("compute", "gpu")}`, `--array=1-${TASKS}`];
    const submit = ["sbatch", "--parsable", "--begin=now+1day", "-o/dev/null", "--wrap=true", ...options];
    const id = (await runAs(pick("ada", "bo", "cy"), submit)).stdout.trim();
    // This makes a record of each task.
    run("scontrol", "update", `JobId=${id}_[1-${TASKS - 1}]`, "Comment=split");
  }
}

async function submitting(site: Site, ada: Visitor, page: Page, setting: string): Promise<Row[]> {
  const script = (name: string) => `#!/bin/bash -l\n#SBATCH -J ${name} -c 2 --mem=3G -t 30 --begin=now+1day\ntrue\n`;
  const submit = async (name: string) => {
    const reply = await ada.send("/jobs", {
      method: "POST",
      headers: { "idempotency-key": name },
      body: { script: script(name) },
    });
    if (reply.status !== 201) throw new Error(String(reply.body));
  };
  const file = site.write("job.sh", script("by-hand"));
  await submit(unique("first"));
  const [ours, sbatch] = await alternate(
    21,
    () => milliseconds(() => submit(unique("timed"))),
    () => inShell(`sbatch ${file}`),
  );

  const listed = async () => {
    const [name, socket] = [unique("shown"), page.waitForEvent("websocket")];
    await page.goto(`${site.url}/jobs`);
    await socket;
    return milliseconds(() =>
      Promise.all([submit(name), drawn(page, `document.querySelector("main").innerText.includes("${name}")`)]),
    );
  };
  const clicked = async () => {
    const name = unique("clicked");
    await page.goto(`${site.url}/jobs/new`);
    await page.getByLabel("Script", { exact: true }).fill(script(name));
    const submitted = `document.querySelector("h1")?.innerText.includes("${name}")`;
    return milliseconds(() =>
      page
        .getByRole("button", { name: "Submit", exact: true })
        .dispatchEvent("click")
        .then(() => drawn(page, submitted)),
    );
  };
  const [inList, onPage] = await alternate(7, listed, clicked);
  const yardstick = `sbatch: ${sbatch.toFixed(1)} ms`;
  return [
    {
      name: `J3 submit, ${setting}`,
      ours: `${ours.toFixed(1)} ms`,
      yardstick,
      comparison: `${(ours - sbatch).toFixed(1)} ms more`,
      target: "≤ 50 ms more",
      met: ours - sbatch <= 50,
    },
    ...Object.entries({ "in an open list": inList, "a click, to its page": onPage }).map(([where, time]) => ({
      name: `J3 ${where}, ${setting}`,
      ours: `${time.toFixed(0)} ms`,
      yardstick,
      comparison: `${(time / sbatch).toFixed(0)} ×`,
      target: "≤ 1,000 ms",
      met: time <= 1000,
    })),
  ];
}

async function signIn(site: Site, page: Page): Promise<Visitor> {
  await site.start();
  const ada = await visitorAt(site).signIn("ada");
  const cookies = [...ada.cookies.get(new URL(site.url).hostname)!];
  await page.context().addCookies(cookies.map(([name, value]) => ({ name, value, url: site.url, secure: true })));
  return ada;
}

export const submit: SiteBench = async (site, page) => submitting(site, await signIn(site, page), page, "short queue");

export const queue: SiteBench = async (site, page) => {
  const ada = await signIn(site, page);
  await Promise.all(["bo", "cy"].map((user) => site.signIn(user).then((visitor) => visitor.send("/me"))));
  await fillQueue();
  const total = async () => (await ada.api<{ total: number }>("GET", "/jobs?scope=all&limit=0")).total;
  await until("the portal to have the queue", async () => (await total()) >= ARRAYS * TASKS);

  const views = Object.values(VIEWS).map((view) => () => milliseconds(() => ada.api("GET", `/jobs?${view()}`)));
  const [squeue, ...times] = await alternate(31, () => inShell("squeue -a"), ...views);
  const socket = page.waitForEvent("websocket");
  await page.goto(`${site.url}/jobs?scope=all`);
  await socket;
  const resort = async () => {
    const first = `document.querySelector("tbody th")?.innerText`;
    const before = JSON.stringify(await page.evaluate(first));
    const heading = page.locator("thead a").first();
    return milliseconds(() => heading.dispatchEvent("click").then(() => drawn(page, `${first} !== ${before}`)));
  };
  const [inBrowser] = await alternate(9, resort);

  const row = (name: string, time: number) => ({
    name: `J1 ${name}`,
    ours: `${time.toFixed(1)} ms`,
    yardstick: `squeue: ${squeue.toFixed(0)} ms`,
    comparison: `${(time / squeue).toFixed(2)} ×`,
  });
  return [
    ...Object.keys(VIEWS).map((name, index) => ({
      ...row(name, times[index]),
      target: "≤ 0.15 ×",
      met: times[index] <= 0.15 * squeue,
    })),
    row("a new sort, drawn in Chromium", inBrowser),
    ...(await submitting(site, ada, page, "10,000 jobs")),
  ];
};
