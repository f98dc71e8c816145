// JupyterLab, as a user drives it.

import { expect, type Locator, type Page } from "@playwright/test";

/** One click, which opens a tab. */
export async function clickTile(home: Page, button: string): Promise<Page> {
  const tab = home.context().waitForEvent("page");
  await home.getByRole("button", { name: button, exact: true }).click();
  return tab;
}

function launcherCard(tab: Page, title: RegExp): Locator {
  return tab.locator(".jp-Launcher:visible .jp-LauncherCard").filter({ hasText: title }).first();
}

/** Keys that are pressed before the kernel is idle are lost. */
export async function newNotebook(tab: Page): Promise<void> {
  await launcherCard(tab, /Python 3/).click({ timeout: 90_000 });
  await expect(tab.getByText("Python 3 (ipykernel) | Idle")).toBeVisible({ timeout: 60_000 });
}

/** Gives the cell's output. Jupyter waits up to 30 s before it reconnects, and then calls a quiet kernel "Unknown". */
export async function runCell(tab: Page, code: string): Promise<Locator> {
  await expect(tab.getByText(/\(ipykernel\) \| (Idle|Unknown)/)).toBeVisible({ timeout: 90_000 });
  const cells = tab.locator(".jp-Notebook:visible .jp-Cell");
  const cell = cells.nth((await cells.count()) - 1);
  await cell.locator(".cm-content").fill(code);
  await tab.keyboard.press("Shift+Enter");
  return cell.locator(".jp-OutputArea-output");
}

export async function typeInTerminal(tab: Page, command: string): Promise<void> {
  const socket = tab.waitForEvent("websocket", {
    predicate: (socket) => socket.url().includes("/terminals/"),
    timeout: 90_000,
  });
  const prompt = socket.then((socket) =>
    socket.waitForEvent("framereceived", ({ payload }) => payload.includes("stdout")),
  );
  await launcherCard(tab, /Terminal/).click({ timeout: 90_000 });
  await prompt;
  await tab.locator(".jp-Terminal .xterm-screen").click();
  await tab.keyboard.type(`${command}\n`);
}
