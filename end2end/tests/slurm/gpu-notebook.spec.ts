import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import type { Page } from "@playwright/test";
import { send } from "../../support/http";
import { clickTile, newNotebook, runCell } from "../../support/jupyter";
import { LAB_DIR, until } from "../../support/machine";
import { expect, test } from "../../support/test";

const LAUNCH = "Launch JupyterLab on a GPU";
const tile = (page: Page) => page.getByRole("form", { name: "JupyterLab on a GPU" });

async function expectGpuNotebook(tab: Page) {
  await newNotebook(tab);
  const cell =
    "import os, socket; print(socket.gethostname(), os.environ['CUDA_VISIBLE_DEVICES'], os.environ['CUDA_HOME'])";
  await expect(await runCell(tab, cell)).toHaveText(/^g[12] \d \/\S+\/cuda-12\.4\s*$/);
}

for (const [user, shell] of [
  ["ada", "bash"],
  ["bo", "login banners"],
  ["cy", "tcsh"],
]) {
  test.describe(() => {
    test.use({ user });
    test(`one click gives ${user} (${shell}) a notebook on a GPU node with CUDA loaded`, async ({ home }) => {
      await expect(tile(home)).toContainText("1 × RTX A4000 · 4 CPUs · 32 GB · 4 h · CUDA/12.4");
      await expect(tile(home)).toContainText("Partition gpu, account base, QoS default");
      await expectGpuNotebook(await clickTile(home, LAUNCH));
    });
  });
}

test.describe(() => {
  test.use({ user: "dee" });
  test("dee, whom Slurm does not know, is told whom to ask", async ({ home, portal }) => {
    const message = /Slurm has no account for dee.*Ask the cluster's administrators/;
    await expect(tile(home)).toContainText(message);
    await expect(home.getByRole("button", { name: LAUNCH })).toBeDisabled();
    await expect(portal.launch("gpu")).rejects.toThrow(message);
  });
});

test("Jupyter and CUDA are found under other module names", async ({ unstarted, page }) => {
  unstarted.write("modules/datasci/2027a.lua", `prepend_path("PATH", "${LAB_DIR}/opt/jupyter/bin")\n`);
  for (const version of ["12.4", "13.0"])
    unstarted.write(`modules/cuda/${version}.lua`, `setenv("CUDA_HOME", "/site/cuda-${version}")\n`);
  unstarted.write("modules/cuda/.modulerc.lua", 'module_version("cuda/12.4", "default")\n');
  unstarted.write(".profile", "export MODULEPATH=$HOME/modules\n");
  await page.goto((await unstarted.start()).link);

  await expect(tile(page)).toContainText("cuda/12.4");
  const tab = await clickTile(page, LAUNCH);
  await expectGpuNotebook(tab);
  await expect(await runCell(tab, "print(os.environ['LOADEDMODULES'])")).toHaveText("datasci/2027a:cuda/12.4");
});

test("the tile follows what is free, and a tab that must wait says why", async ({ home, portal }) => {
  const hold = (gpus: string) => portal.submit(`#SBATCH -p gpu -A vision -q high --gres=gpu:${gpus}\nsleep 600`);
  await hold("rtxa4000:4");
  await expect(tile(home)).toContainText(/2 free now.*1 × P100/);
  await hold("p100:2");
  await expect(tile(home)).toContainText("All in use");

  const tab = await clickTile(home, LAUNCH);
  await expect(tab.getByRole("region", { name: "Progress" })).toContainText("waiting for resources to come free");
  const { jobs } = await portal.api<{ jobs: { id: string; state: string }[] }>("GET", "/jobs");
  for (const job of jobs.filter(({ state }) => state === "running")) await portal.api("DELETE", `/jobs/${job.id}`);
  await expectGpuNotebook(tab);
});

test("a QoS with no job slot left is passed over", async ({ home, portal }) => {
  await Promise.all([portal.submit("sleep 600"), portal.submit("sleep 600")]);
  await expect(tile(home)).toContainText("QoS medium");
  expect(await portal.launch("gpu")).toMatchObject({ state: "ready" });
});

test("the tunnel that an ssh login is told to open leads to a notebook", async ({ unstarted, page }) => {
  unstarted.environment.SSH_CONNECTION = "192.0.2.1 50000 192.0.2.2 22";
  const portal = await unstarted.start();
  const [, socket] = portal.stdout.match(/ssh -N -L \d+:(\S+) ada@/)!;
  // Both ends are on one machine here, so the near port must be another.
  const spare = createServer().listen(0, "127.0.0.1");
  await once(spare, "listening");
  const link = new URL(portal.link);
  link.port = String((spare.address() as AddressInfo).port);
  await once(spare.close(), "close");

  const ssh = spawn("ssh", ["-N", "-L", `${link.port}:${socket}`, "login"], {
    ...portal.account,
    cwd: "/",
    stdio: "ignore",
  });
  try {
    await until("the tunnel", () => send(`${link.origin}/healthz`).catch(() => false));
    await page.goto(link.href);
    const tab = await clickTile(page, LAUNCH);
    await expectGpuNotebook(tab);
    expect(new URL(tab.url()).port).toBe(link.port);
    await page.close();
  } finally {
    ssh.kill();
  }
});
