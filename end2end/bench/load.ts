// U3: 500 users at once, beside nginx answering the same client at the same pace.

import { setTimeout } from "node:timers/promises";
import { send } from "../support/http";
import { AS_PAGE, type Visitor } from "../support/visitor";
import { crowd, MIB, memoryOf, openHome, YARDSTICK_URL as nginx } from "./crowd";
import { alternate, type SiteBench } from "./measure";

const [USERS, SECONDS, ARRIVING_AT_ONCE] = [500, 20, 4];
/** Each such job changes what is free, and so sends news to every page. */
const JOB_EVERY_MS = 5000;
const PATHS = ["/me", "/jobs", "/cluster", "/sessions", "/files?path=~", "/tiles", "Home"];

const pick = <T>(all: T[]) => all[Math.floor(Math.random() * all.length)];

export const load: SiteBench = async (site) => {
  await site.start();
  const yardstick = `daemon off; master_process off; pid ${site.folder}/nginx.pid; events { worker_connections 4096; }
    http { access_log off; keepalive_timeout 600; client_header_timeout 600; server {
      listen ${String(site.settings.listen).split(":")[0]}:${new URL(nginx).port} ssl http2; return 200 ${"x".repeat(1024)};
      ssl_certificate ${site.folder}/certificate.pem; ssl_certificate_key ${site.folder}/key.pem; } }`;
  const command = ["/usr/sbin/nginx", "-e", "stderr", "-c", site.write("nginx.conf", yardstick)];
  await site.spawn("yardstick", command, () => send(nginx).catch(() => false));

  let [times, errors, requests, memory] = [[] as number[], 0, 0, 0];
  const timed = async (visitor: Visitor, target: string) => {
    const [began, into] = [performance.now(), times];
    const reply = target === "Home" ? visitor.send(site.url, { headers: AS_PAGE }) : visitor.send(target);
    if ((await reply.catch(() => undefined))?.status !== 200) errors++;
    if (target !== nginx) requests++;
    into.push(performance.now() - began);
  };
  const [waiting, visitors] = [crowd(USERS), [] as Visitor[]];
  const arrive = async () => {
    for (let user = waiting.pop(); user; user = waiting.pop()) visitors.push(await openHome(site, user, timed));
  };
  await Promise.all(Array.from({ length: ARRIVING_AT_ONCE }, arrive));
  for (const visitor of visitors) await visitor.send(nginx);

  /** Each asks on its own beat, whether or not its last answer has come. */
  const p99 = async (target: () => string) => {
    times = [];
    const [began, asked] = [performance.now(), [] as Promise<void>[]];
    const user = async (visitor: Visitor) => {
      for (let due = Math.random() * 1000; due < SECONDS * 1000; due += 1000) {
        await setTimeout(began + due - performance.now());
        asked.push(timed(visitor, target()));
      }
    };
    await Promise.all(visitors.map(user));
    await Promise.all(asked);
    return times.toSorted((a, b) => a - b)[Math.floor(times.length * 0.99)];
  };
  const ours = async () => {
    const submit = () =>
      pick(visitors)
        .submit("#SBATCH -o /dev/null\nsleep 4")
        .catch(() => errors++);
    const jobs = setInterval(submit, JOB_EVERY_MS);
    const time = await p99(() => pick(PATHS));
    clearInterval(jobs);
    const all = site.processes();
    if (all.filter(({ role }) => role === "site-worker").length < USERS) throw new Error("Some users have no worker");
    memory = Math.max(memory, memoryOf(all));
    return time;
  };
  const theirs = async () => {
    // News of the last jobs is over by then.
    await setTimeout(15_000);
    return p99(() => nginx);
  };

  const [portal, plain] = await alternate(3, ours, theirs);
  return [
    {
      name: `U3 ${USERS} users, p99`,
      ours: `${portal.toFixed(1)} ms`,
      yardstick: `nginx, 1 KiB: ${plain.toFixed(1)} ms`,
      comparison: `${(portal / plain).toFixed(1)} ×`,
      target: "≤ 50 ms",
      met: portal <= 50,
    },
    { name: "U3 errors", ours: `${errors} in ${requests.toLocaleString("en")}`, target: "none", met: errors === 0 },
    {
      name: "U3 memory in all",
      ours: `${(memory / MIB).toFixed(0)} MiB`,
      target: "≤ 2,560 MiB",
      met: memory <= 2560 * MIB,
    },
  ];
};
