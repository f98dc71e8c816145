import type { Page } from "@playwright/test";
import { run, unique } from "../../support/machine";
import { button, expectAccessible, field, region } from "../../support/pages";
import type { Portal } from "../../support/portal";
import { fieldOf, rewriteRecord, sbatch } from "../../support/slurm";
import { expect, test } from "../../support/test";

test.use({ timezoneId: "America/St_Johns" });
const open = (page: Page, portal: Portal, id: string) => page.goto(`${portal.url}/jobs/${id}`);
const HOLD_300_MB = `python3 -c "import time; x = b'1' * (300 << 20); time.sleep(4); print('held')"`;

test("a waiting job says why, with the real numbers and Slurm's estimate", async ({ home, portal }) => {
  const gpus = (count: number) => portal.submit(`#SBATCH -p gpu -q medium --gres=gpu:p100:${count} -t 90\nsleep 600`);
  const running = await portal.jobWhen(await gpus(2), "running");
  const [next, last] = [await gpus(2), await gpus(1)];
  await open(home, portal, next);
  await expect(
    home.getByText("It is next in line. It needs 2 × P100, 1 CPU and 1 GB, and partition gpu has 0 × P100"),
  ).toBeVisible();
  const start = new Date(Math.ceil(Date.parse(`${fieldOf(running.id, "EndTime")}Z`) / 60_000) * 60_000);
  const there = start.toLocaleTimeString("en-GB", { timeZone: "America/St_Johns", timeStyle: "short" });
  await expect(home.getByText(new RegExp(`Slurm's estimate: To\\w+ ${there}`))).toBeVisible();
  await open(home, portal, last);
  await expect(home.getByText("One job is ahead of it.")).toBeVisible();

  const slots = [await portal.submit("sleep 600"), await portal.submit("sleep 600")];
  await Promise.all(slots.map((id) => portal.jobWhen(id, "running")));
  await open(home, portal, await portal.submit("true"));
  await expect(home.getByText("QoS default allows you 2 jobs running at once.")).toBeVisible();

  const limit = (value: number) => run("sacctmgr", "-i", "modify", "qos", "high", "set", `MaxTRESPerUser=cpu=${value}`);
  limit(3);
  try {
    await portal.killWorker();
    await open(home, portal, await sbatch(portal, "-Avision", "-qhigh", "-c4", "--wrap=true"));
    await expect(home.getByText("It will never start as it is. QoS high allows 3 CPUs per user.")).toBeVisible();
  } finally {
    limit(-1);
  }

  await open(home, portal, await portal.submit(`#SBATCH -q medium -d afterok:${slots[0]}`));
  await expect(home.getByText(`It starts when job ${slots[0]} has succeeded.`)).toBeVisible();
  await portal.api("DELETE", `/jobs/${slots[0]}`);
  await expect(home.getByRole("alert")).toContainText(
    `It will never start: it waits until job ${slots[0]} has succeeded`,
  );
});

test("a running job shows its CPU and memory, says when it is busy but silent, and then how it did", async ({
  home,
  portal,
}) => {
  const busy = "import os; x = b'1' * (200 << 20); print('buffered')\nwhile not os.path.exists('stop'): pass";
  await open(home, portal, await portal.submit(`#SBATCH -c 4 --mem=1G\nsrun -J spin python3 -c "${busy}"`));
  await expect(region(home, "Memory")).toContainText(/2\d\d MB of 1 GB/);
  await expect(region(home, "CPU")).toContainText(/[12]\d% of 4 CPUs/);
  await expect(home.getByText("Its output may be buffered")).toBeVisible({ timeout: 60_000 });
  await expectAccessible(home, home.url());

  portal.write("stop", "");
  await expect(home.getByRole("log")).toHaveText("buffered");
  await expect(home.getByText("Completed", { exact: true })).toBeVisible();
  await expect(region(home, "Memory")).toContainText(/2\d\d MB of 1 GB/);
  await expect(region(home, "CPU")).toContainText(/[12]\d% of 4 CPUs/);
  await expect(region(home, "Cost")).toContainText(/0\.0\d billing units of at most 4/);
  await home.getByRole("link", { name: "Steps" }).click();
  await expect(home.getByRole("row", { name: "0 spin" })).toContainText(/Completed.*2\d\d MB/);
});

test("a job that ran out of memory or time says so, and its retry runs", async ({ home, portal }) => {
  const slow = await portal.submit(
    "#SBATCH -t 1 -q medium\n[ -e again ] || { touch again; sleep 600; }; echo finished",
  );
  await open(home, portal, await portal.submit(`#SBATCH --mem=200M\n${HOLD_300_MB}`));
  await expect(home.getByRole("alert")).toContainText("because it reached its memory limit of 200 MB.");
  await home.getByRole("button", { name: /Retry with [48]00 MB/ }).click();
  await expect(home.getByRole("log")).toHaveText("held");

  await open(home, portal, slow);
  await expect(home.getByRole("alert")).toContainText("reached its time limit of 1 minute.", { timeout: 120_000 });
  await expect(home.getByText("Timed out", { exact: true })).toBeVisible();
  await button(home, "Retry with 2 minutes").click();
  await expect(home.getByRole("log")).toHaveText("finished");
});

test("a missing module, command or output folder is named, and the retry mends it", async ({ home, portal }) => {
  const cases = [
    [
      await portal.submit("module load cuda/12.4\nnvcc"),
      "the module cuda/12.4 could not be loaded",
      "Retry with CUDA/12.4",
    ],
    [await portal.submit("nvcc"), "the command nvcc was not found", "Retry with CUDA/12.4"],
    [
      await sbatch(portal, "--wrap=module load CUDA && nvcc"),
      "the command module was not found",
      "Retry in a login shell",
    ],
    [await sbatch(portal, "--output=logs/out", "--wrap=true"), "the folder for its output is missing", "Retry"],
    [
      await portal.submit("#SBATCH -a 1-4\n[ $SLURM_ARRAY_TASK_ID -lt 3 ] || nvcc"),
      "the command nvcc",
      "Retry the failed tasks with CUDA/12.4",
    ],
  ];
  for (const [id, cause, retry] of cases) {
    await open(home, portal, id);
    await expect(home.getByRole("alert")).toContainText(cause);
    await button(home, retry).click();
    await expect(home.getByText("Completed", { exact: true })).toBeVisible();
  }
  await expect(home.getByText("An array of 2 tasks: 2 completed.")).toBeVisible();

  await open(home, portal, await portal.submit("echo data >/dev/full"));
  await expect(home.getByRole("alert")).toHaveText(
    "The job failed because a disk was full. Free some space, or write elsewhere.",
  );
  await open(home, portal, await portal.submit("pyhton train.py\necho done"));
  await expect(home.getByText("It ran to its end, but its log says that the command pyhton was not")).toBeVisible();
});

test("a preempted job says so, and is retried where it is safe", async ({ home, portal }) => {
  const victim = await portal.submit(
    "#SBATCH -p scavenger -q scavenger --no-requeue --gres=gpu:p100:1\n[ -e again ] || { touch again; sleep 600; }",
  );
  await open(home, portal, (await portal.jobWhen(victim, "running")).id);
  await expect
    .poll(async () => (await portal.api<{ entry: object }>("GET", "/files/entry?path=~/again")).entry)
    .toBeTruthy();
  await portal.submit("#SBATCH -p gpu -q medium --gres=gpu:p100:2\ntrue");
  await expect(home.getByRole("alert")).toContainText("The job was preempted");
  await home.getByRole("button", { name: /Retry on partition gpu and QoS/ }).click();
  await expect(home.getByText("Completed", { exact: true })).toBeVisible();
});

test("the ends that only accounting remembers are diagnosed, with the script that it kept", async ({
  home,
  portal,
}) => {
  const ends = [
    ["state=11, exit_code=253", "Out of memory", "reached its memory limit of 24 GB", "Retry with 48 GB on QoS medium"],
    ["state=7", "Node failed", "failed or was restarted", "Retry"],
    ["state=6", "Timed out", "when the budget of account vision is spent", "Retry on account base"],
  ];
  for (const [change, label, cause, retry] of ends) {
    const name = unique("past");
    const script = portal.write("job.sh", '#!/bin/sh\necho "given $1"\n');
    const id = await sbatch(
      portal,
      "-J",
      name,
      "--mem=24G",
      ...(label === "Timed out" ? ["-Avision"] : []),
      script,
      "this",
    );
    const old = await rewriteRecord(id, change);
    portal.write("job.sh", "#!/bin/sh\necho changed since\n");
    await open(home, portal, old);
    await expect(home.getByText(label, { exact: true })).toBeVisible();
    await expect(home.getByRole("alert")).toContainText(cause);
    await button(home, retry).click();
    await expect(home.getByRole("log")).toHaveText("given this");
  }
});

test("a job from the shell has its error file found, and is edited and resubmitted", async ({ home, portal }) => {
  await open(home, portal, await sbatch(portal, "-c", "3", "--error=%j.err", "--wrap=echo boom >&2"));
  await expect(region(home, "Errors")).toContainText("boom");
  await home.getByRole("link", { name: "Edit and resubmit" }).click();
  await expect(field(home, "CPUs")).toHaveValue("3");
  await field(home, "CPUs").fill("2");
  await home.reload();
  await expect(field(home, "Error file")).toHaveValue("%j.err");
  await button(home, "Submit").click();
  await expect(region(home, "Errors")).toContainText("boom");
  await expect(region(home, "Details")).toContainText(/CPUs\s*2/);
});
