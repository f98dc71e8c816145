// Each test gets a portal of its own, and fails on any error in the browser's console or the portal's logs.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test as base, expect, type Page } from "@playwright/test";
import { ROOT, SYSTEM_PATH } from "./machine";
import { Portal } from "./portal";

export { expect };

export interface Options {
  backEnd: "local" | "slurm";
  /** One of the lab's. The local back end runs as whoever runs the tests. */
  user: string;
}

interface Fixtures {
  /** Not started yet, for a test that prepares the user's home first. */
  unstarted: Portal;
  portal: Portal;
  /** Signed in, and at Home. */
  home: Page;
  /** A test that causes errors on purpose adds their patterns. */
  expectedErrors: RegExp[];
}

/** What a browser logs while the front is away. */
export const WHILE_DOWN = [/WebSocket connection .* failed/, /ERR_CONNECTION_(REFUSED|RESET)|ERR_EMPTY_RESPONSE/];

export const test = base.extend<Options & Fixtures>({
  backEnd: ["local", { option: true }],
  user: ["ada", { option: true }],

  expectedErrors: async ({}, use) => use([]),

  unstarted: async ({ backEnd, user, context, expectedErrors }, use) => {
    const portal = new Portal(backEnd === "slurm" ? user : undefined);
    if (backEnd === "local") {
      portal.options.push("--scheduler", "local");
      // A workstation has no modules, even if this machine has the lab's.
      portal.write(".profile", "unset LMOD_DIR MODULEPATH\n");
      portal.environment.PATH = `${join(ROOT, "target/tools/jupyter/bin")}:${SYSTEM_PATH}`;
    }
    const errors: string[] = [];
    // An app's own console is not ours to keep clean.
    const isPortal = (page: Page | null) => page?.url().startsWith("http://localhost") ?? true;
    context.on("console", (message) => {
      if (message.type() === "error" && isPortal(message.page()))
        errors.push(`${message.text()} ${message.location().url}`);
    });
    context.on("weberror", (error) => isPortal(error.page()) && errors.push(String(error.error().stack)));

    await use(portal);

    await Promise.all(context.pages().map((page) => page.goto("about:blank").catch(() => {})));
    const logs = [
      portal.stderr,
      ...portal
        .workerFiles()
        .slice(0, 1)
        .map((log) => readFileSync(log, "utf8")),
    ];
    await portal.close();
    errors.push(...logs.join("\n").split("\n").filter(Boolean));
    expect(errors.filter((error) => !expectedErrors.some((pattern) => pattern.test(error)))).toEqual([]);
  },

  portal: async ({ unstarted }, use) => use(await unstarted.start()),

  home: async ({ portal, page }, use) => {
    await page.goto(portal.link);
    await use(page);
  },
});

export async function goTo(page: Page, name: string): Promise<void> {
  await page.getByRole("navigation", { name: "Pages of Portico" }).getByRole("link", { name }).click();
}

export async function confirm(page: Page, question: string | RegExp, answer: string): Promise<void> {
  await page.getByRole("dialog", { name: question }).getByRole("button", { name: answer }).click();
}
