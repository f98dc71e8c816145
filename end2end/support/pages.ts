// What tests do on the portal's pages.

import AxeBuilder from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";

export async function expectAccessible(page: Page, address: string): Promise<void> {
  const awake = page.waitForEvent("websocket");
  await page.goto(address);
  await awake;
  await expect(page.getByRole("status", { name: "Loading" })).toHaveCount(0);
  for (const [colorScheme, width] of [
    ["light", 1366],
    ["dark", 360],
  ] as const) {
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    await page.setViewportSize({ width, height: 740 });
    await expect.poll(() => page.evaluate("document.documentElement.scrollWidth"), address).toBe(width);
    const axe = new AxeBuilder({ page: page }).withTags(["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa"]);
    const faults = (await axe.analyze()).violations.flatMap(({ id, nodes }) =>
      nodes.map(({ html }) => `${id}: ${html}`),
    );
    expect(faults, `${address}, ${colorScheme}`).toEqual([]);
  }
}

export const field = (page: Page, label: string) => page.getByLabel(label, { exact: true });
export const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
export const region = (page: Page, name: string) => page.getByRole("region", { name, exact: true });

export const screen = (page: Page) => page.getByRole("region", { name: "Terminal" });

export async function type(page: Page, line: string): Promise<void> {
  await expect(page.getByText("Connected", { exact: true })).toBeVisible();
  await page.keyboard.type(`${line}\n`);
}
