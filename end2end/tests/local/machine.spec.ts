import { execFileSync } from "node:child_process";
import { dirname } from "node:path";
import { clickTile, newNotebook, runCell } from "../../support/jupyter";
import { SYSTEM_PATH } from "../../support/machine";
import type { Portal } from "../../support/portal";
import { expect, test } from "../../support/test";

/** The output of another machine's nvidia-smi. */
function withGpus(portal: Portal, listing: string): Promise<Portal> {
  portal.write("bin/nvidia-smi", `#!/bin/sh\nprintf '${listing}'\n`, 0o755);
  portal.write(".profile", "unset LMOD_DIR MODULEPATH\nPATH=$HOME/bin:$PATH\n");
  return portal.start();
}

test("where there is no GPU, the tile says so", async ({ unstarted, page }) => {
  await page.goto((await withGpus(unstarted, "")).link);
  await expect(page.getByRole("form", { name: "JupyterLab on a GPU" })).toContainText(/This machine has no GPU/);
  await expect(page.getByRole("button", { name: "Launch JupyterLab on a GPU" })).toBeDisabled();
  await expect(page.getByRole("button", { name: "Launch JupyterLab", exact: true })).toBeEnabled();
});

test("a job is given the GPU that is not in use", async ({ unstarted }) => {
  const portal = await withGpus(unstarted, "0, 9000, 16376, NVIDIA RTX A4000\\n1, 2, 16376, NVIDIA RTX A4000\\n");
  expect(await portal.api("GET", "/cluster")).toMatchObject({ gpus: [{ model: "rtx_a4000", total: 2, free: 1 }] });
  const { id } = await portal.jobWhen(
    await portal.submit("#SBATCH --gres=gpu:1\necho $CUDA_VISIBLE_DEVICES"),
    "completed",
  );
  expect((await portal.send(`/jobs/${id}/output`)).body.toString()).toBe("1\n");
});

test("with no Jupyter anywhere, the tile installs it and goes on", async ({ unstarted, page }) => {
  test.slow();
  const python = execFileSync("python3", ["-c", "import sys; print(sys._base_executable)"], { encoding: "utf8" });
  unstarted.environment.PATH = `${dirname(python.trim())}:${SYSTEM_PATH}`;
  for (const [name, value] of Object.entries(process.env)) {
    if (value && /^PIP_|^SSL_CERT_|_CA_BUNDLE$|_proxy$/i.test(name)) unstarted.environment[name] = value;
  }
  await page.goto((await unstarted.start()).link);

  const tab = await clickTile(page, "Install and launch JupyterLab");
  await expect(tab.getByText("Installing JupyterLab in a private environment.")).toBeVisible();
  await expect(tab.getByRole("log")).toContainText("Collecting jupyterlab", { timeout: 120_000 });
  await tab.waitForURL(/\.localhost/, { timeout: 400_000 });
  await newNotebook(tab);
  await expect(await runCell(tab, "import sys; print(sys.prefix)")).toContainText("portico/environments/jupyter");
  await expect(page.getByRole("button", { name: "Launch JupyterLab", exact: true })).toBeEnabled();
});

test("a job outlives the worker, and its time limit ends all that it started", async ({ portal }) => {
  const id = await portal.submit("#SBATCH --time=1\nsetsid sleep 612 &\nsleep 611");
  const sleepers = () => portal.processes().filter(({ command }) => command[0] === "sleep");
  await expect.poll(sleepers).toHaveLength(2);
  await portal.stopFront();
  await portal.killWorker();
  await portal.restartFront();
  await portal.jobWhen(id, "running");
  await portal.jobWhen(id, "timeout");
  await expect.poll(sleepers).toEqual([]);
});
