// U2: Home for a user who has no worker yet, beside asking for the same jobs over ssh.

import { setTimeout } from "node:timers/promises";
import { runAs, unique } from "../support/machine";
import { fillInProvidersForm } from "../support/site-test";
import { AS_PAGE, type Visitor } from "../support/visitor";
import { crowd, TILE, visitorAt } from "./crowd";
import { alternate, median, type SiteBench, seconds } from "./measure";

const ROUNDS = 9;
/** The last user's login shell and module search are over by then. */
const QUIET_MS = 1000;

export const arrival: SiteBench = async (site, page) => {
  const [users, job] = [crowd(3 * ROUNDS), unique("sweep")];
  for (const user of users) await runAs(user, ["sbatch", "--hold", "-J", job, "--wrap=true"]);
  await site.start();
  const returning = [] as Visitor[];
  for (const user of users.splice(0, ROUNDS)) returning.push(await visitorAt(site).signIn(user));
  await site.stop("front");
  await site.endWorkers();
  await site.startFront();

  const tiles: number[] = [];
  const home = async (visitor: Visitor, first: () => Promise<unknown>) => {
    await setTimeout(QUIET_MS);
    const began = performance.now();
    let [html, filled] = ["", Number.POSITIVE_INFINITY];
    const onData = (part: Buffer) => {
      html += part;
      if ([job, "of 112 free", "Jobs go to Slurm"].every((text) => html.includes(text)))
        filled = Math.min(filled, performance.now());
    };
    await first();
    await visitor.send(site.url, { headers: AS_PAGE, onData });
    // The server leaves what is slow to the browser.
    if (!html.includes(TILE)) await visitor.api("GET", "/tiles");
    tiles.push(performance.now() - began);
    return filled - began;
  };
  const signingIn = async () => {
    const visitor = visitorAt(site);
    const callback = await visitor.callback(users.pop()!);
    return home(visitor, () => visitor.send(callback));
  };
  const comingBack = () => home(returning.pop()!, async () => {});
  const inBrowser = async () => {
    await page.context().clearCookies();
    await page.goto(site.url);
    await setTimeout(QUIET_MS);
    await page.addInitScript(
      `new MutationObserver(() => document.querySelector("main tbody a") && document.querySelector("main .meter") && (window.filled ??= performance.now())).observe(document, { childList: true, subtree: true })`,
    );
    const callback = page.waitForRequest(/\/auth\/callback/);
    await fillInProvidersForm(page, users.pop()!);
    const filled = await page.waitForFunction("window.filled && performance.timeOrigin + window.filled");
    return Number(await filled.jsonValue()) - (await callback).timing().startTime;
  };
  const overSsh = async () => 1000 * (await seconds(() => runAs("ada", ["ssh", "login", "squeue", "--me"])));

  const [signedIn, back, browser, ssh] = await alternate(ROUNDS, signingIn, comingBack, inBrowser, overSsh);
  const row = (name: string, time: number, most?: number) => ({
    name,
    ours: `${time.toFixed(0)} ms`,
    yardstick: `ssh login squeue: ${ssh.toFixed(0)} ms`,
    comparison: `${(time / ssh).toFixed(2)} ×`,
    ...(most && { target: `≤ ${most} ms`, met: time <= most }),
  });
  return [
    row("U2 Home, from the provider's redirect", signedIn, 100),
    row("U2 Home, with an earlier sign-in", back, 100),
    row("U2 the launch tiles", median(tiles), 1500),
    row("U2 Home in Chromium, from the redirect", browser),
  ];
};
