import { once } from "node:events";
import { request } from "node:https";
import { connectionTo, send, UPGRADE } from "../../support/http";
import { lab, until } from "../../support/machine";
import { expect, fillInProvidersForm, SIGNED_OUT, test } from "../../support/site-test";
import { AS_PAGE, sentence, spoilNextToken, Visitor } from "../../support/visitor";

const FAILED = /a sign-in failed/;

test("a spoilt ID token signs nobody in", async ({ site, expectedErrors }) => {
  expectedErrors.push(FAILED);
  await site.start();
  const faults: [object, string][] = [
    [{ nonce: "another" }, "Invalid nonce"],
    [{ nonce: null }, "Invalid nonce"],
    [{ aud: "another" }, "Invalid audiences"],
    [{ aud: ["portal", "another"], azp: "another" }, "issued to another client"],
    [{ iss: "https://another.test" }, "Invalid issuer"],
    [{ exp: Math.floor(Date.now() / 1000) - 60 }, "Expired"],
    [{ forged: true }, "Signature verification failed"],
  ];
  for (const [claims, cause] of faults) {
    const [visitor, seen] = [new Visitor(site.url), site.log.length];
    await spoilNextToken(claims);
    expect([(await visitor.trySignIn("ada")).status, await visitor.status("/me")], cause).toEqual([403, 401]);
    await until(cause, () => site.log.includes(cause, seen), 10);
  }
  // Rewriting alone spoils nothing, and a claim that the token lacks is fetched from userinfo.
  await spoilNextToken({ preferred_username: null, aud: ["portal", "another"], azp: "portal" });
  expect(await (await site.signIn("ada")).api("GET", "/me")).toMatchObject({ user: "ada" });
});

test("a callback works once, with its own state, in the browser that began it", async ({ site, expectedErrors }) => {
  expectedErrors.push(FAILED);
  await site.start();
  const [ada, victim] = [new Visitor(site.url), new Visitor(site.url)];
  const callback = await ada.callback("ada");
  const changed = (name: string, value: string, address = callback) => {
    const url = new URL(address);
    url.searchParams.set(name, value);
    return url.href;
  };
  const victims = await victim.callback("bo");
  expect(await ada.status(changed("state", "guess"))).toBe(400);
  expect(await ada.status(changed("iss", "https://another.test"))).toBe(403);
  expect(await victim.status(callback)).toBe(400);
  // A stolen code is of no use with the thief's own state, which stands for another PKCE verifier.
  const stolen = new URL(await ada.callback("ada")).searchParams.get("code") ?? "";
  expect(await victim.status(changed("code", stolen, victims))).toBe(403);
  const otherNonce = await ada.callback("ada", "/", (query) => query.set("nonce", "another"));
  expect(await ada.status(otherNonce)).toBe(403);
  expect([await ada.status("/me"), await victim.status("/me")]).toEqual([401, 401]);

  const before = ada.cookie();
  expect(await ada.status(callback)).toBe(303);
  expect(await ada.status("/me")).toBe(200);
  const replay = await send(callback, { headers: { cookie: before } });
  expect([replay.status, replay.headers["set-cookie"]]).toEqual([403, undefined]);
});

test("a sign-in leads back to the page that was asked for, and to no other site", async ({ site }) => {
  await site.start();
  const landing = async (path: string) => {
    const visitor = new Visitor(site.url);
    return (await visitor.send(await visitor.callback("ada", path))).headers.location;
  };
  expect(await landing("/files?path=/a%20b%26c")).toBe("/files?path=/a%20b%26c");
  for (const foreign of ["https://example.org/", "//example.org", "/\\example.org", "/\t/example.org", "javascript:1"])
    expect(await landing(`/auth/sign-in?to=${encodeURIComponent(foreign)}`), foreign).toBe("/");

  const hesitant = new Visitor(site.url);
  for (let time = 0; time < 50; time++) await hesitant.go(site.url, /campus/);
  expect(hesitant.cookie()).toMatch(/^__Host-portico-asking=\w{32}$/);
});

test("an app's ticket works once, in its own browser, and leads nowhere else", async ({ site }) => {
  await site.start();
  const [ada, bo] = [await site.signIn("ada"), await site.signIn("bo")];
  const { url } = await ada.launch("cpu");
  const ticket = async () => (await ada.go(`${url}api/status`, /\.portico\/enter/)).address;
  expect(await bo.status(await ticket())).toBe(403);
  const [lure, before] = [new URL(await ticket()), ada.cookie(url)];
  lure.searchParams.set("to", "//example.org/");
  expect((await ada.send(lure.href)).headers.location).toBe(url);
  expect((await send(lure.href, { headers: { cookie: before } })).status).toBe(403);
  expect(await ada.status(`${url}api/status`)).toBe(200);
  expect(await (await ada.withToken()).status(`${url}api/status`)).toBe(200);
  expect(await (await bo.withToken()).status(`${url}api/status`)).toBe(404);
});

test("the portal starts and works on while the provider is down, and takes its new key", async ({
  site,
  expectedErrors,
}) => {
  expectedErrors.push(FAILED);
  await site.start();
  const ada = await site.signIn("ada");
  const worker = await until("ada's worker", () => site.workerOf("ada"));
  lab("stop", "oidc");
  try {
    await site.stop("front", "SIGKILL");
    await site.startFront();
    expect(await ada.status("/files")).toBe(200);
    expect(site.workerOf("ada")).toBe(worker);
    const { reply } = await new Visitor(site.url).go(site.url);
    expect([reply.status, sentence(reply.body)]).toEqual([503, expect.stringContaining("provider is not answering")]);
    expect(sentence((await ada.send(`${site.url}/auth/sign-out`, { method: "POST" })).body)).toContain("may still be");
    expect(await ada.status("/me")).toBe(401);
  } finally {
    lab("up");
  }
  await until("a sign-in", () => site.signIn("bo").catch(() => false));
  // Each start of the provider has a new key.
  lab("stop", "oidc");
  lab("up");
  expect(await (await site.signIn("cy")).status("/me")).toBe(200);
});

test("an identity becomes an account only as the site says", async ({ site, expectedErrors }) => {
  expectedErrors.push(/map_command/);
  const odd = [site.addAccount([], "JDOE"), site.addAccount([], "12345"), site.addAccount([], "j.doe@other.test")];
  await site.start({ oidc: { ...site.oidc, username_claim: "email" }, accounts: { domain: "lab.test" } });
  const accountOf = async (name: string, claims?: object) => {
    const visitor = new Visitor(site.url);
    if (claims) await spoilNextToken(claims);
    const { status, body } = await visitor.trySignIn(name);
    return status === 303 ? (await visitor.api<{ user: string }>("GET", "/me")).user : sentence(body);
  };
  expect([await accountOf("JDOE"), await accountOf("12345"), await accountOf("x", { email: odd[2] })]).toEqual(odd);
  expect(await accountOf("ada", { email: "ada@LAB.test" })).toBe("ada");
  expect(await accountOf("ada", { email: "ada@other.test" })).toContain(
    "ada@other.test, but this cluster has no account",
  );
  expect(await accountOf("ada", { email_verified: false })).toContain("has not verified your e-mail address");
  expect(await accountOf("<b>")).toContain("You signed in as &lt;b&gt;@lab.test");

  const script = "case $0 in guest@*) echo bo ;; cy@*) exit 3 ;; esac";
  await site.stop("front");
  site.settings.accounts = { map_command: ["/bin/sh", "-c", script] };
  await site.startFront();
  expect(await accountOf("guest")).toBe("bo");
  expect(await accountOf("ada")).toContain("has no account");
  expect(await accountOf("cy")).toContain("could not be looked up");
});

test("leaving the map file ends sign-ins and the worker, and holds tokens back", async ({ site }) => {
  const map_file = site.write("map", "\ufeff# staff\r\nguest\tbo\r\n");
  await site.start({ accounts: { map_file } }, { recheck_seconds: 1 });
  const guest = await site.signIn("guest");
  const script = await guest.withToken();
  expect(await script.api("GET", "/me")).toMatchObject({ user: "bo" });
  expect((await new Visitor(site.url).trySignIn("bo")).status).toBe(403);
  site.write("map", "");
  await expect.poll(() => Promise.all([guest.status("/me"), script.status("/me")])).toEqual([401, 403]);
  await until("the worker to end", () => !site.workerOf("bo"));

  site.write("map", "cy bo");
  expect([await (await site.signIn("cy")).status("/me"), await script.status("/me")]).toEqual([200, 403]);
  site.write("map", "guest bo");
  await expect.poll(() => script.status("/me")).toBe(200);
});

test("use keeps a sign-in alive up to its absolute lifetime, and an open page alone does not", async ({ site }) => {
  await site.start({ lifetimes: { idle: "4s", sign_in: "12s" } });
  const began = Date.now();
  const [busy, idle] = [await site.signIn("ada"), await site.signIn("ada")];
  const { socket } = await idle.send("/events", { headers: UPGRADE });
  const unattended = { headers: { "x-portico-unattended": "1" } };
  await until("the idle one to end", async () => {
    expect(await busy.status("/me")).toBe(200);
    return (await idle.status("/me", unattended)) === 401;
  });
  await until("its socket to close", () => socket?.readableEnded);
  await until("the busy one to end", async () => (await busy.status("/me")) === 401);
  expect(Date.now() - began).toBeGreaterThan(11_000);
  expect((await idle.send(`${site.url}/jobs`, { headers: AS_PAGE })).headers.location).toBe("/auth/sign-in?to=/jobs");
});

test("a page whose sign-in has expired keeps its unsaved text, for the same user only", async ({
  site,
  browseAs,
  expectedErrors,
}) => {
  expectedErrors.push(...SIGNED_OUT);
  await site.start({ lifetimes: { idle: "8s" } });
  const page = await browseAs("bo", "/jobs/new");
  const script = "#!/bin/sh\n#SBATCH -o /dev/null\necho an hour of work\n";
  await page.getByLabel("Script").fill(script);
  const tab = page.context().waitForEvent("page");
  await page.getByRole("link", { name: "Sign in again" }).click();
  await (await tab).waitForURL(`${site.url}/`);
  await expect(page.getByText("Your sign-in has ended")).toBeHidden();
  await expect(page.getByLabel("Script")).toHaveValue(script);

  await page.context().clearCookies();
  await (await tab).goto(site.url);
  await fillInProvidersForm(await tab, "cy");
  await page.getByRole("button", { name: "Submit", exact: true }).click();
  await expect(page.getByText("Someone else is now signed in")).toBeVisible();
  await page.reload();
  await expect(page.getByText("cy on ")).toBeVisible();
  await expect(page.getByLabel("Script")).toBeEnabled();
  await expect(page.getByLabel("Script")).not.toHaveValue(script);
});

test("a request that is held open past signing out makes nothing", async ({ site }) => {
  await site.start();
  const [bo, elsewhere] = [await site.signIn("bo"), await site.signIn("bo")];
  const body = JSON.stringify({ name: "late", days: 300 });
  const headers = { cookie: bo.cookie(), origin: site.url, "content-length": body.length, expect: "100-continue" };
  const held = request(`${site.url}/api/v1/tokens`, { ...connectionTo(new URL(site.url)), method: "POST", headers });
  const answered = once(held, "response");
  await once(held, "continue");
  await bo.send(`${site.url}/auth/sign-out`, { method: "POST" });
  held.on("error", () => {}).end(body);
  expect((await answered)[0].statusCode).toBeGreaterThanOrEqual(400);
  expect(await elsewhere.api("GET", "/tokens")).toMatchObject({ tokens: [] });
});
