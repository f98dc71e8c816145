import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, rmSync } from "node:fs";
import { LAB_DIR, runAs, SYSTEM_PATH, unique, until } from "../../support/machine";
import type { Job } from "../../support/api";
import type { Portal } from "../../support/portal";
import { confirm, expect, goTo, test } from "../../support/test";

/** Slurm's real commands, which fail in the given way while the file `fault` exists. */
function withFaults(portal: Portal, faults: Record<string, string>): Promise<Portal> {
  for (const name of ["sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "squeue", "sshare"]) {
    const fault = `if [ -e ${portal.home}/fault ]; then ${faults[name] ?? ":"}; fi`;
    portal.write(`bin/${name}`, `#!/bin/sh\n${fault}\nexec /usr/bin/${name} "$@"\n`, 0o755);
  }
  portal.environment.PATH = `${portal.home}/bin:${SYSTEM_PATH}`;
  return portal.start();
}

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

test("cancelling one task of an array leaves the others", async ({ portal }) => {
  const id = await portal.submit("#SBATCH --array=1-2\necho task $SLURM_ARRAY_TASK_ID; sleep 600");
  await Promise.all([portal.jobWhen(`${id}_1`, "running"), portal.jobWhen(`${id}_2`, "running")]);
  await expect.poll(async () => (await portal.send(`/jobs/${id}_2/output`)).body.toString()).toBe("task 2\n");
  await portal.api("DELETE", `/jobs/${id}_2`);
  await portal.jobWhen(`${id}_2`, "cancelled");
  expect(await portal.api("GET", `/jobs/${id}_1`)).toMatchObject({ state: "running" });
});

test("an array's own page speaks for all of its tasks, and cancels them all", async ({ home, portal }) => {
  const id = await portal.submit("#SBATCH --array=1-6%2\n[ $SLURM_ARRAY_TASK_ID = 1 ] && exit 4; sleep 600");
  await home.goto(`${portal.url}/jobs/${id}`);
  await expect(home.getByText("An array of 6 tasks: 1 failed, 2 running and 3 waiting.")).toBeVisible();
  await home.getByRole("button", { name: "Cancel" }).click();
  await confirm(home, `(${id})`, "Cancel the job");
  await expect(home.getByRole("alert")).toContainText(
    `1 failed. Shown here is ${id}_1. Its script ended with exit code 4.`,
  );
  await expect(home.getByRole("alert")).toContainText("An array of 6 tasks: 5 cancelled and");
});

test("the error file of a job from the shell is found, and a missing output folder is named as a cause", async ({
  home,
  portal,
}) => {
  const sbatch = async (...options: string[]) =>
    (await runAs("ada", ["sbatch", "--parsable", `--chdir=${portal.home}`, ...options])).stdout.trim();
  await home.goto(`${portal.url}/jobs/${await sbatch("--error=%j.err", "--wrap=echo boom >&2")}`);
  await expect(home.getByRole("region", { name: "Errors" })).toContainText("boom");
  await home.goto(`${portal.url}/jobs/${await sbatch("--output=logs/out", "--wrap=true")}`);
  await expect(home.getByRole("alert")).toContainText("the folder for its output is missing");
});

for (const user of ["bo", "cy"]) {
  test.describe(() => {
    test.use({ user });
    test(`modules and srun work in ${user}'s job as they would from a login`, async ({ portal }) => {
      const { id } = await portal.jobWhen(
        await portal.submit("module load CUDA\nsrun printenv CUDA_HOME"),
        "completed",
      );
      expect((await portal.send(`/jobs/${id}/output`)).body.toString()).toMatch(/cuda-12\.4\n$/);
    });
  });
}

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

test("when sbatch's answer is lost, a launch finds its job and a job is not sent twice", async ({ unstarted }) => {
  const lost = `/usr/bin/sbatch "$@" >/dev/null; echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1`;
  const portal = await withFaults(unstarted, { sbatch: lost });
  portal.write("fault", "");
  expect(await portal.launch("cpu")).toMatchObject({ state: "ready" });

  const name = unique("once");
  const sending = {
    method: "POST",
    headers: { "idempotency-key": name },
    body: { script: `#!/bin/sh\n#SBATCH -J ${name}\n` },
  };
  for (const _ of [1, 2])
    expect((await portal.send("/jobs", sending)).json()).toMatchObject({ code: "outcome_unknown" });
  const { jobs } = await portal.api<{ jobs: Job[] }>("GET", "/jobs");
  expect(jobs.filter((job) => job.name === name)).toHaveLength(1);
});
