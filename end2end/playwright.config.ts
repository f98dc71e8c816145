import { defineConfig } from "@playwright/test";
import { launchOptions } from "./support/browser";
import type { Options } from "./support/test";

const project = (backEnd: Options["backEnd"]) => ({
  name: backEnd,
  testMatch: ["both/*.spec.ts", `${backEnd}/*.spec.ts`],
  use: { backEnd },
});

// The browser does not know the lab's authority. Node's own requests do check the certificates.
const site = { name: "site", testMatch: "site/*.spec.ts", use: { ignoreHTTPSErrors: true } };

export default defineConfig<Options>({
  testDir: "tests",
  // The tests share one lab, and some of them fill it.
  workers: 1,
  forbidOnly: true,
  timeout: 180_000,
  expect: { timeout: 30_000 },
  reporter: "list",
  use: { launchOptions, actionTimeout: 30_000, screenshot: "only-on-failure", viewport: { width: 1366, height: 740 } },
  projects: [project("local"), ...(process.env.LAB === "1" ? [project("slurm"), site] : [])],
});
