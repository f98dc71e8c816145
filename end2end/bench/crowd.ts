// Many users at a site, each as their browser would be: one HTTP/2 connection, and a socket for news.

import { readFileSync } from "node:fs";
import { overHttp2, UPGRADE } from "../support/http";
import { lab } from "../support/machine";
import type { Site } from "../support/site";
import { AS_PAGE, Visitor } from "../support/visitor";

export const MIB = 1 << 20;
export const YARDSTICK_URL = "https://portal.lab.test:18892";
export const TILE = "Launch JupyterLab on a GPU";
const IN_SIDEBAR = { jobs: ["/jobs?limit=8&quick=true&group=true"], sessions: ["/sessions"] };
/** What each page fetches again on news of each topic. */
export const REFETCHED: Record<string, Record<string, string[]>> = {
  home: { ...IN_SIDEBAR, jobs: [...IN_SIDEBAR.jobs, "/tiles"], cluster: ["/cluster", "/tiles"], tiles: ["/tiles"] },
  mine: { ...IN_SIDEBAR, jobs: [...IN_SIDEBAR.jobs, "/jobs?group=true"], queue: ["/jobs?group=true"] },
  all: {
    ...IN_SIDEBAR,
    jobs: [...IN_SIDEBAR.jobs, "/jobs?scope=all&group=true"],
    queue: ["/jobs?scope=all&group=true"],
  },
  cluster: { ...IN_SIDEBAR, cluster: ["/cluster", "/cluster/nodes"] },
};
export const UNATTENDED = { headers: { "x-portico-unattended": "1" } };
type Fetch = (visitor: Visitor, path: string) => unknown;

/** In a fresh order each time. */
export function crowd(size: number): string[] {
  lab("users", String(size));
  const names = Array.from({ length: size }, (_, index) => `u${String(index + 1).padStart(3, "0")}`);
  return names
    .map((name) => [Math.random(), name] as const)
    .sort(([a], [b]) => a - b)
    .map(([, name]) => name);
}

export function visitorAt(site: Site): Visitor {
  return Object.assign(new Visitor(site.url), { transport: overHttp2(site.url, YARDSTICK_URL) });
}

/** Leaves a page open. `fetch` makes the requests that news causes. */
export async function openTab(
  visitor: Visitor,
  page: keyof typeof REFETCHED,
  fetch: Fetch = (visitor, path) => visitor.send(path, UNATTENDED).catch(() => {}),
): Promise<void> {
  const { socket } = await visitor.send("/events", { headers: UPGRADE });
  if (!socket) throw new Error("A tab got no socket");
  socket.on("data", (frames) => {
    const paths = Object.entries(REFETCHED[page]).flatMap(([topic, paths]) => (frames.includes(topic) ? paths : []));
    for (const path of new Set(paths)) fetch(visitor, path);
  });
}

/** Signs in and leaves Home open. */
export async function openHome(site: Site, user: string, fetch?: Fetch): Promise<Visitor> {
  const visitor = await visitorAt(site).signIn(user);
  await visitor.send(site.url, { headers: AS_PAGE });
  await visitor.api("GET", "/tiles");
  await openTab(visitor, "home", fetch);
  return visitor;
}

/** The proportional set size of these processes together, in bytes. */
export function memoryOf(processes: { pid: number }[]): number {
  const kibibytes = ({ pid }: { pid: number }) => {
    try {
      return Number(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8").match(/^Pss: +(\d+)/m)?.[1] ?? 0);
    } catch {
      // A check of the launcher's has just ended.
      return 0;
    }
  };
  return 1024 * processes.reduce((sum, process) => sum + kibibytes(process), 0);
}
