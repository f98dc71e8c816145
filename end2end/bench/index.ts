// Measures the speed targets on the lab. docs/performance.md explains each row. Arguments name the rows to run.

import { availableParallelism, cpus } from "node:os";
import { chromium } from "@playwright/test";
import { launchOptions } from "../support/browser";
import { Portal } from "../support/portal";
import { home } from "./home";
import { launch } from "./launch";
import type { Bench, Row } from "./measure";
import { proxy } from "./proxy";

const BENCHES: Record<string, Bench> = { S1: launch, S2: proxy, S3: home };

const wanted = process.argv.slice(2);
const rows: Row[] = [];
const browser = await chromium.launch(launchOptions);
for (const [name, bench] of Object.entries(BENCHES).filter(([name]) => wanted.length === 0 || wanted.includes(name))) {
  console.error(`Measuring ${name}`);
  const [portal, context] = [new Portal("ada"), await browser.newContext()];
  try {
    rows.push(...(await bench(portal, await context.newPage())));
  } finally {
    await context.close();
    await portal.close();
  }
}
await browser.close();

console.log(`\n${availableParallelism()} cores, ${cpus()[0].model}\n`);
const verdict = ({ met }: Row) => (met === undefined ? "" : met ? "met" : "MISSED");
const table = [
  ["Row", "Portico", "Yardstick", "Comparison", "Target", ""],
  ...rows.map((row) => [row.name, row.ours, row.yardstick, row.comparison, row.target ?? "", verdict(row)]),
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
