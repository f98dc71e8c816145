import type { Page } from "@playwright/test";
import type { Portal } from "../support/portal";
import type { Site } from "../support/site";

export interface Row {
  name: string;
  ours: string;
  yardstick?: string;
  comparison?: string;
  target?: string;
  met?: boolean;
}

/** It is given a portal that is not started yet. */
export type Bench = (portal: Portal, page: Page) => Promise<Row[]>;
export type SiteBench = (site: Site, page: Page) => Promise<Row[]>;

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

/** Takes the measurements in turn, round after round, and gives the median of each. */
export async function alternate(rounds: number, ...measurements: (() => Promise<number>)[]): Promise<number[]> {
  const results = measurements.map((): number[] => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, measure] of measurements.entries()) results[index].push(await measure());
  }
  return results.map(median);
}

export async function seconds(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}
