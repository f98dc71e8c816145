import { randomBytes } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { send } from "../../support/http";
import { clickTile, newNotebook, runCell, typeInTerminal } from "../../support/jupyter";
import type { Session } from "../../support/api";
import { confirm, expect, test, WHILE_DOWN } from "../../support/test";

test("one click opens a notebook, and its card shows the log and stops it", async ({ home, portal }) => {
  const tab = await clickTile(home, "Launch JupyterLab");
  await newNotebook(tab);
  await expect(await runCell(tab, "print(6 * 7)")).toHaveText("42");
  expect(tab.url()).toMatch(/^http:\/\/\w+\.localhost:\d+\/lab[^?]*\??$/);
  await tab.close();

  const card = home.getByRole("article", { name: /JupyterLab on/ });
  await expect(card).toContainText(/Ready.*3 h 5\d min left/s);
  await card.getByRole("link", { name: "Log" }).click();
  await expect(home.getByRole("log")).toContainText("Kernel started");
  await card.getByRole("button", { name: "Stop" }).click();
  await confirm(home, /Stop JupyterLab on/, "Stop it");
  await expect(card).toContainText("You stopped it.");

  const [session] = (await portal.api<{ sessions: Session[] }>("GET", "/sessions")).sessions;
  await portal.jobWhen(session.job_id, "cancelled");
  const ofSession = () =>
    portal.processes().filter(({ environment }) => environment.join().includes("PORTICO_SOCKET="));
  await expect.poll(ofSession).toEqual([]);
});

test("Jupyter's terminals, uploads and downloads go through the tunnel", async ({ home, portal, context }) => {
  const session = await portal.launch("cpu");
  const opened = context.waitForEvent("page");
  await home.getByRole("link", { name: "Open" }).click();
  const tab = await opened;
  await typeInTerminal(tab, "echo $((6 * 7)) > typed");
  await expect
    .poll(() => existsSync(`${portal.home}/typed`) && readFileSync(`${portal.home}/typed`, "utf8"))
    .toBe("42\n");

  const buffer = randomBytes(5_000_000);
  const chooser = tab.waitForEvent("filechooser");
  await tab.getByRole("button", { name: "Upload Files" }).click();
  await (await chooser).setFiles({ name: "data.bin", mimeType: "", buffer });
  await expect.poll(async () => (await portal.send(`${session.url}files/data.bin`)).body.equals(buffer)).toBe(true);
});

test("a notebook keeps its kernel when the front and the worker restart", async ({ home, portal, expectedErrors }) => {
  expectedErrors.push(...WHILE_DOWN, /status of 503/, /worker is not answering/);
  const tab = await clickTile(home, "Launch JupyterLab");
  await newNotebook(tab);
  await expect(await runCell(tab, "kept = 'still here'; print('set')")).toHaveText("set");

  for (const restart of [() => portal.restartFront(), () => portal.killWorker()]) {
    const reconnected = tab.waitForEvent("websocket", (socket) => socket.url().includes("/kernels/"));
    await restart();
    await reconnected;
    await expect(await runCell(tab, "print(kept)")).toHaveText("still here");
    await expect(home.getByRole("article")).toContainText("Ready");
  }
});

test("an app that dies says why, shows its log and frees its allocation", async ({ unstarted, page }) => {
  unstarted.write(
    ".jupyter/jupyter_server_config.py",
    "import os, sys\nprint('no licence', file=sys.stderr)\nos._exit(3)\n",
  );
  const portal = await unstarted.start();
  await page.goto(portal.link);
  const tab = await clickTile(page, "Launch JupyterLab");

  await expect(tab.getByRole("alert")).toHaveText("JupyterLab ended with exit code 3 before it was ready.");
  await expect(tab.getByRole("log")).toContainText("no licence");
  const [session] = (await portal.api<{ sessions: Session[] }>("GET", "/sessions")).sessions;
  await portal.jobWhen(session.job_id, "failed");

  await page.getByRole("button", { name: /Remove JupyterLab/ }).click();
  await tab.close();
  await confirm(page, /Remove JupyterLab/, "Remove it");
  await expect(page.getByRole("article")).toHaveCount(0);
});

test("a module that cannot be loaded fails the launch by name", async ({ portal }) => {
  const session = await portal.launch("cpu", { modules: ["no-such/1"] });
  expect(session).toMatchObject({ state: "failed", reason: "The module no-such/1 could not be loaded." });
});

test("the user's own Jupyter settings neither break the launch nor open the server", async ({ unstarted }) => {
  const settings = [
    "ServerApp.token = ''",
    "IdentityProvider.token = ''",
    "ServerApp.ip = '0.0.0.0'",
    "ServerApp.port = 9999",
  ];
  unstarted.write(".jupyter/jupyter_lab_config.py", settings.map((line) => `c.${line}\n`).join(""));
  const portal = await unstarted.start();
  const session = await portal.launch("cpu");
  expect(session).toMatchObject({ state: "ready" });
  expect((await portal.send(`${session.url}api/status`)).status).toBe(200);
  expect((await send(`${session.url}api/status`)).status).toBe(401);
});
