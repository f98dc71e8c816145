import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { LAB_DIR, runAs, unique, until } from "../../support/machine";
import { button, field } from "../../support/pages";
import { withFaults } from "../../support/slurm";
import { expect, goTo, test } from "../../support/test";

test("cluster load is Slurm's, and changes on the page", async ({ home, portal }) => {
  await goTo(home, "Cluster");
  await expect(home.getByRole("region", { name: "GPUs free" })).toContainText("6 of 6");
  await runAs("ada", ["sbatch", `--chdir=${portal.home}`, "-pgpu", "-c3", "--gres=gpu:p100:1", "--wrap=sleep 600"]);
  await expect(home.getByRole("row", { name: "g2" })).toContainText(/Partly used.*1 of 2 P100 free.*13 of 16 free/);
  expect(await portal.api("GET", "/cluster")).toMatchObject({
    nodes: { total: 4 },
    cpus: { total: 112, free: 109 },
    gpus: [
      { model: "p100", total: 2, free: 1 },
      { model: "rtxa4000", total: 4, free: 4 },
    ],
  });
});

test("a Slurm that is configured but down is reported, and nothing runs here instead", async ({
  unstarted,
  page,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 503/);
  const real = readFileSync(`${LAB_DIR}/etc/slurm.conf`, "utf8");
  const nobodyThere = "SlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort=1\nMessageTimeout=1";
  unstarted.environment.SLURM_CONF = unstarted.write("slurm.conf", real.replace("SlurmctldHost=ctl", nobodyThere));
  const portal = await unstarted.start();
  await page.goto(portal.link);

  await expect(page.getByText("Jobs go to Slurm")).toBeVisible();
  await expect(page.getByRole("region", { name: "Your jobs" })).toContainText("Slurm is not answering");
  for (const force of [false, true])
    await expect(portal.submit("touch ran", force)).rejects.toThrow(/scheduler_unavailable/);
  await expect(portal.launch("cpu")).rejects.toThrow(/scheduler_unavailable/);
  expect(existsSync(`${portal.home}/ran`)).toBe(false);
});

test("Slurm's commands without a configuration mean the local back end", async ({ unstarted }) => {
  // With no network, the commands cannot look for a configuration in the DNS either.
  const hide =
    'ip link set lo up && mount -t tmpfs none /etc/slurm && exec setpriv --reuid=ada --regid=ada --clear-groups "$0"';
  const front = spawn("unshare", ["--mount", "--net", "sh", "-c", hide, unstarted.program], {
    env: unstarted.environment,
  });
  let said = "";
  front.stdout.on("data", (text) => (said += text));
  await until("the sign-in link", () => said.includes("http:"));
  front.kill();
  await once(front, "exit");
  expect(said).toContain("Jobs run on this machine.");
});

test("while Slurm is silent the last list stays, marked, and the notebook works", async ({
  unstarted,
  page,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 503/);
  const silent = "echo 'error: slurm_receive_msg: Socket timed out on send/recv operation' >&2; exit 0";
  const portal = await withFaults(unstarted, { squeue: silent, scontrol: silent });
  const session = await portal.launch("cpu");
  await page.goto(portal.link);
  const jobs = page.getByRole("region", { name: "Your jobs" });
  await expect(jobs.getByRole("row", { name: `JupyterLab ${session.job_id}` })).toContainText("Running");

  const fault = portal.write("fault", "");
  await expect(jobs).toContainText(/Slurm is not answering.*how things last stood/);
  await expect(jobs.getByRole("row", { name: `JupyterLab ${session.job_id}` })).toContainText("Running");
  expect((await portal.send(`${session.url}api/status`)).status).toBe(200);
  await expect(page.getByRole("article")).toContainText("Ready");
  rmSync(fault);
  await expect(jobs).not.toContainText("Slurm is not answering");
});

test("without accounting, jobs are still checked, followed and explained", async ({ unstarted, page }) => {
  const none = "echo 'Slurm accounting storage is disabled' >&2; exit 1";
  const config = `[ "$2" = config ] && { /usr/bin/scontrol "$@" | sed 's,storage/slurmdbd,storage/none,'; exit; }`;
  unstarted.write("fault", "");
  const portal = await withFaults(unstarted, { sacct: none, sacctmgr: none, sshare: none, scontrol: config });
  await page.goto(portal.link);
  await page.getByRole("link", { name: "New job" }).click();
  await field(page, "CPUs").fill("33");
  await expect(page.getByRole("alert")).toContainText("Partition compute has at most 32 CPUs");
  await expect(field(page, "Account")).toBeHidden();
  await expect(field(page, "QoS")).toBeHidden();

  const name = unique("plain");
  await field(page, "Script").fill(`#!/bin/bash\n#SBATCH -J ${name}\nno-such-program\n`);
  await button(page, "Submit").click();
  await expect(page.getByRole("alert")).toContainText("the command no-such-program was not found");
  await page.goto(`${portal.url}/jobs?scope=history`);
  await expect(page.getByText("This cluster keeps no accounting")).toBeVisible();
  await expect(page.getByRole("row", { name })).toContainText("Failed");
});

test("a Slurm from before 20.02 is asked in its own way, and gives the same jobs", async ({ unstarted }) => {
  const old = `[ "$1" = -V ] && { echo slurm 18.08.9; exit; }; case "$*" in *:0Z*) exit 1; esac`;
  unstarted.write("fault", "");
  const portal = await withFaults(unstarted, { squeue: old });
  const id = await portal.submit("#SBATCH -J 'a|b' -p gpu --gpus=p100:1 -c 2 --mem-per-cpu=1G\nexit 3");
  expect(await portal.jobWhen(id, "failed")).toMatchObject({
    name: "a|b",
    cpus: 2,
    memory: 2 ** 31,
    gpus: 1,
    gpu_model: "p100",
    exit: { code: 3 },
  });
});
