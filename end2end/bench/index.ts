// Measures the speed targets on the lab. docs/performance.md explains each row. Arguments name the rows to run.

import { availableParallelism, cpus } from "node:os";
import { chromium, type Page } from "@playwright/test";
import { launchOptions } from "../support/browser";
import { Portal } from "../support/portal";
import { Site } from "../support/site";
import { arrival } from "./arrival";
import { home } from "./home";
import { launch } from "./launch";
import { load } from "./load";
import type { Row } from "./measure";
import { memory } from "./memory";
import { proxy } from "./proxy";
import { queue, submit } from "./queue";
import { watching, watchingPrivately } from "./watching";

/** Gives a bench a portal of its own. */
function on<T extends Portal | Site>(make: () => T, bench: (portal: T, page: Page) => Promise<Row[]>) {
  return async (page: Page) => {
    const portal = make();
    try {
      return await bench(portal, page);
    } finally {
      await page.context().close();
      await portal.close();
    }
  };
}

const [personal, site] = [() => new Portal("ada"), () => new Site()];
const BENCHES = {
  S1: on(personal, launch),
  S2: on(personal, proxy),
  S3: on(personal, home),
  U1: on(site, memory),
  U2: on(site, arrival),
  U3: on(site, load),
  J1: on(site, queue),
  J2: on(site, watching),
  "J2-private": on(site, watchingPrivately),
  J3: on(site, submit),
};

const wanted = process.argv.slice(2);
const rows: Row[] = [];
const browser = await chromium.launch(launchOptions);
for (const [name, bench] of Object.entries(BENCHES).filter(([name]) => wanted.length === 0 || wanted.includes(name))) {
  console.error(`Measuring ${name}`);
  rows.push(...(await bench(await browser.newPage({ ignoreHTTPSErrors: true }))));
}
await browser.close();

console.log(`\n${availableParallelism()} cores, ${cpus()[0].model}\n`);
const verdict = ({ met }: Row) => (met === undefined ? "" : met ? "met" : "MISSED");
const table = [
  ["Row", "Portico", "Yardstick", "Comparison", "Target", ""],
  ...rows.map((row) => [row.name, row.ours, row.yardstick ?? "", row.comparison ?? "", row.target ?? "", verdict(row)]),
];
const widths = table[0].map((_, column) => Math.max(...table.map((cells) => cells[column].length)));
for (const cells of table)
  console.log(
    cells
      .map((cell, column) => cell.padEnd(widths[column]))
      .join("  ")
      .trimEnd(),
  );
process.exitCode = rows.some(({ met }) => met === false) ? 1 : 0;
