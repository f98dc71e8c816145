import { runAs, until } from "../../support/machine";
import type { Job } from "../../support/api";
import { expect, test } from "../../support/test";

test("the form shows limits, names the one that is broken, and fixes it in a click", async ({ home }) => {
  await home.getByRole("link", { name: "New job" }).click();
  await home.getByLabel("Partition").selectOption("gpu");
  await home.getByLabel("GPU model").selectOption("RTX A4000");
  await expect(home.getByLabel("GPUs")).toHaveAccessibleDescription("Up to 1");
  await home.getByLabel("GPUs").clear();
  await home.getByLabel("GPUs").fill("2");
  await expect(home.getByRole("alert")).toContainText(
    "QoS default allows 1 GPU per job, so this job would wait for ever.",
  );
  await expect(home.getByRole("button", { name: "Submit", exact: true })).toBeDisabled();

  await home.getByRole("button", { name: "Use QoS medium" }).click();
  await expect(home.getByLabel("QoS")).toHaveValue("medium");
  await expect(home.getByLabel("GPUs")).toHaveAccessibleDescription("Up to 2");
  await expect(home.getByLabel("Script")).toHaveValue(/--gres=gpu:rtxa4000:2/);
  await home.getByRole("button", { name: "Submit", exact: true }).click();
  await expect(home.getByRole("log")).toHaveText("Hello from g1");
  await expect(home.getByRole("region", { name: "Details" })).toContainText("2 × RTX A4000");
});

test("a refused job can be submitted anyway, and then says that it will not start", async ({ home }) => {
  await home.getByRole("link", { name: "New job" }).click();
  await home.getByLabel("CPUs").fill("5");
  await home.getByRole("button", { name: "Submit anyway" }).click();
  await expect(home.getByRole("alert")).toHaveText("It will not start unless it is changed (QOSMaxCpuPerJobLimit).");
});

const REQUESTS = [
  "-c 4 --mem=32G",
  "-c 5",
  "--mem=33G",
  "-c 4 --mem-per-cpu=9G",
  "-q medium -c 8",
  "-q medium -c 9",
  "-q MEDIUM -A BASE",
  "-q high",
  "-q high -A vision -t 36:00:00",
  "-q high -A vision -t 36:01:00",
  "-t 7-00:00:01",
  "--exclusive",
  "-N2 -n1 --mem=20G",
  "-N2 -n2 --mem=20G",
  "-N3",
  "--gres=gpu:1",
  "-p compute,gpu --gres=gpu:1",
  "-p gpu --gres=gpu:p100:1",
  "-p gpu --gres=gpu:P100:1",
  "-p gpu --gres=gpu:2",
  "-p gpu -q medium --gres=gpu:1 --cpus-per-gpu=9",
  "-p vision -q medium",
  "-p vision -q medium -A vision",
  "-p scavenger",
  "-p scavenger -q scavenger --gpus=6",
  "-p scavenger -q scavenger --gres=gpu:6",
  "-C avx2",
  "-C pascal",
  "-C 'epyc|nosuch'",
  "--mem=1.5G",
  "--mem=1 GB",
];

test("the checker's verdicts are Slurm's", async ({ portal }) => {
  test.slow();
  const [checker, slurm]: Record<string, boolean>[] = [{}, {}];
  for (const request of REQUESTS) {
    const script = `#!/bin/sh\n#SBATCH ${request}\ntrue\n`;
    checker[request] = (await portal.api<{ problems: [] }>("POST", "/jobs/check", { script })).problems.length === 0;

    const { ok, stdout } = await runAs("ada", ["sbatch", "--parsable", `--chdir=${portal.home}`], script);
    const fate = async () => {
      const job = await portal.api<Job>("GET", `/jobs/${stdout.trim()}`);
      return (
        (job.state !== "pending" || /Limit|Max|Config|not permitted|NotAllowed/.test(job.reason ?? "")) && job.state
      );
    };
    slurm[request] = ok && (await until(`Slurm's verdict on ${request}`, fate)) !== "pending";
    if (ok) await runAs("ada", ["scancel", stdout.trim()]);
  }
  expect(checker).toEqual(slurm);
});
