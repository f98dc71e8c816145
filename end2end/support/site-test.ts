// Each test gets a site of its own, and fails on any unexpected error in a browser's console or the site's logs.

import { test as base, type BrowserContext, expect, type Page } from "@playwright/test";
import { Site } from "./site";

export { expect };

interface Fixtures {
  /** Not started yet. */
  site: Site;
  /** Opens a browser of its own, and signs in at the provider's form. */
  browseAs: (user: string, path?: string) => Promise<Page>;
  /** A test that causes errors on purpose adds their patterns. */
  expectedErrors: RegExp[];
  errors: string[];
}

export const test = base.extend<Fixtures>({
  expectedErrors: async ({}, use) => use([]),

  errors: async ({ expectedErrors }, use) => {
    const errors: string[] = [];
    await use(errors);
    expect(errors.filter((error) => !expectedErrors.some((pattern) => pattern.test(error)))).toEqual([]);
  },

  site: async ({ errors }, use) => {
    const site = new Site();
    await use(site);
    const { log } = site;
    const lines = (log + (await site.close())).split("\n");
    errors.push(...lines.filter((line) => line && !line.includes('"level":"INFO"')));
  },

  browseAs: async ({ browser, site, errors }, use) => {
    const contexts: BrowserContext[] = [];
    await use(async (user, path = "/") => {
      const context = await browser.newContext();
      contexts.push(context);
      // Neither an app's console nor the provider's is ours to keep clean.
      const isPortal = (page: Page | null) => page?.url().startsWith(`${site.url}/`) ?? true;
      context.on("console", (message) => {
        if (message.type() === "error" && isPortal(message.page()))
          errors.push(`${message.text()} ${message.location().url}`);
      });
      context.on("weberror", (error) => isPortal(error.page()) && errors.push(String(error.error().stack)));
      const page = await context.newPage();
      await page.goto(site.url + path);
      await fillInProvidersForm(page, user);
      return page;
    });
    await Promise.all(contexts.map((context) => context.close()));
  },
});

export async function fillInProvidersForm(page: Page, user: string): Promise<void> {
  await page.getByLabel("User name").fill(user);
  await page.getByLabel("Password").fill(`${user}-password`);
  await page.getByRole("button", { name: "Sign in" }).click();
  await page.waitForURL((url) => !url.hostname.endsWith("campus.test"));
}

/** What a browser logs once its sign-in has ended. */
export const SIGNED_OUT = [/status of 401/, /WebSocket connection .* failed/];
