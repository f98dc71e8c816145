import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { connect } from "node:tls";
import type { Page } from "@playwright/test";
import { connectionTo, send } from "../../support/http";
import { clickTile, newNotebook, runCell } from "../../support/jupyter";
import { account, lab, run, until } from "../../support/machine";
import { screen, type } from "../../support/pages";
import { expect, fillInProvidersForm, SIGNED_OUT, test } from "../../support/site-test";
import { goTo } from "../../support/test";
import { Visitor } from "../../support/visitor";

async function runNotebook(home: Page, user: string): Promise<Page> {
  const tab = await clickTile(home, "Launch JupyterLab");
  await newNotebook(tab);
  const output = await runCell(tab, "import os; os.remove('Untitled.ipynb'); print('uid', os.getuid())");
  await expect(output).toHaveText(`uid ${account(user).uid}`);
  return tab;
}

async function upload(page: Page, user: string, buffer: Buffer): Promise<void> {
  await goTo(page, "Files");
  await expect(page.getByLabel("Upload", { exact: true })).toBeEnabled();
  await page.getByLabel("Upload", { exact: true }).setInputFiles({ name: "site-test", mimeType: "", buffer });
  await expect(page.getByRole("link", { name: "site-test", exact: true })).toBeVisible();
  const { home, uid } = account(user);
  expect([fs.statSync(`${home}/site-test`).uid, fs.readFileSync(`${home}/site-test`).equals(buffer)]).toEqual([
    uid,
    true,
  ]);
}

test("two users at once each run a notebook, a job and an upload as themselves", async ({ site, browseAs }) => {
  await site.start({ apps_url: `https://*.apps.lab.test:${site.port}` });
  const day = async (user: string) => {
    const page = await browseAs(user);
    await expect(page.getByText(`${user} on `)).toBeVisible();
    expect((await runNotebook(page, user)).url()).toMatch(/^https:\/\/\w+\.apps\.lab\.test:\d+\/lab/);

    await page.getByRole("link", { name: "New job" }).click();
    await page
      .getByLabel("Script")
      .fill(`#!/bin/sh\n#SBATCH -J job-of-${user} -o .local/share/portico/out\necho "uid $(id -u)"\n`);
    await page.getByRole("button", { name: "Submit", exact: true }).click();
    await expect(page.getByRole("log")).toContainText(`uid ${account(user).uid}`);
    await upload(page, user, randomBytes(3 << 20));
    await goTo(page, "Jobs");
    return page;
  };
  const [ada, bo] = await Promise.all([day("ada"), day("bo")]);
  await expect(ada.getByText("job-of-ada").first()).toBeVisible();
  await expect(bo.getByText("job-of-bo").first()).toBeVisible();
  await expect(ada.getByText("job-of-bo")).toHaveCount(0);

  expect(await ada.evaluate("performance.getEntriesByType('navigation')[0].nextHopProtocol")).toBe("h2");
  for (const { name, secure, httpOnly } of (await ada.context().cookies()).filter(({ name }) => /portico/.test(name)))
    expect([name.startsWith("__Host-"), secure, httpOnly], name).toEqual([true, true, true]);
  const headers = (await ada.reload())?.headers();
  expect(headers?.["content-security-policy"]).toMatch(/frame-ancestors 'none'; script-src 'nonce-/);
  expect(headers).toMatchObject({
    "strict-transport-security": "max-age=31536000",
    "x-content-type-options": "nosniff",
  });
});

test("guest is turned away kindly, and can come back as someone else", async ({ site, browseAs, expectedErrors }) => {
  expectedErrors.push(/status of 403/);
  const help = [{ label: "Apply for an account", url: "https://example.org/apply" }];
  await site.start({ name: "Lab HPC", contact: "hpc-help@example.org", help });
  const page = await browseAs("guest", "/files?path=/etc");
  await expect(page.getByRole("main")).toContainText("Lab HPC");
  await expect(page.getByRole("main")).toContainText(
    "You signed in as guest, but this cluster has no account for you. For help, ask hpc-help@example.org.",
  );
  await expect(page.getByRole("link", { name: "Apply for an account" })).toBeVisible();

  await page.getByRole("link", { name: "Sign in as someone else" }).click();
  await fillInProvidersForm(page, "cy");
  await expect(page).toHaveURL(`${site.url}/files?path=/etc`);
  await expect(page).toHaveTitle(/Files · Lab HPC/);
});

test("signing out closes that sign-in's sockets and apps at once, and signs out at the provider", async ({
  site,
  browseAs,
  expectedErrors,
}) => {
  expectedErrors.push(...SIGNED_OUT);
  await site.start({ apps_url: `https://apps.lab.test:${site.port}` });
  const [page, elsewhere] = [await browseAs("ada"), await site.signIn("ada")];
  const kernel = page
    .context()
    .waitForEvent("page")
    .then((tab) =>
      tab.waitForEvent("websocket", { predicate: (socket) => /channels/.test(socket.url()), timeout: 90_000 }),
    );
  const notebook = await runNotebook(page, "ada");
  const app = notebook.url().match(/^https:\/\/apps\.lab\.test:\d+\/s\/\w+\//)?.[0];
  const terminal = await page.context().newPage();
  const shell = terminal.waitForEvent("websocket", (socket) => socket.url().endsWith("/stream"));
  await terminal.goto(`${site.url}/terminal`);
  await type(terminal, "true");
  const sockets = [await shell, await kernel];

  await page.getByRole("button", { name: "Sign out" }).click();
  await until("the sockets to close", () => sockets.every((socket) => socket.isClosed()));
  expect(await notebook.evaluate((url) => fetch(url).then(({ status }) => status), `${app}api/contents`)).toBe(401);
  await page.waitForURL(/campus\.test.*session\/end/);
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByLabel("Password")).toBeVisible();
  expect(await elsewhere.status("/me")).toBe(200);
});

test("behind the nginx example, with apps on the second port", async ({ site, browseAs }) => {
  await site.startBehindNginx({ node_ports: "41000-41009" });
  const page = await browseAs("ada");
  expect((await runNotebook(page, "ada")).url()).toContain(`https://portal.lab.test:${site.port + 1}/s/`);
  await upload(page, "ada", randomBytes(20 << 20));
  await goTo(page, "Terminal");
  await type(page, "echo $((6 * 7)):$(id -un)");
  await expect(screen(page)).toContainText("42:ada");
  await page.goto(`${site.url}/admin/audit?action=sign-in`);
  await expect(page.getByRole("row", { name: "sign-in.begin" })).toContainText(/\d+\.\d+\.\d+\.1$/);
  const addresses = run("sh", "-c", `cat ${account("ada").home}/.local/share/portico/*/sessions/*/address.json`);
  expect(JSON.parse(addresses).port).toBe(41000);

  const { status, said } = site.portico("doctor", "--config", site.configure(), "--user", "ada");
  expect([status, said.match(/^(FAIL|note).*/gm)], said).toEqual([0, null]);
});

test("a site on localhost needs no certificate, and gives each app a host", async ({ site, browseAs }) => {
  await site.start({ url: `http://localhost:${site.port}`, listen: `127.0.0.1:${site.port}`, tls: undefined });
  const [page, ada] = [await browseAs("ada"), await site.signIn("ada")];
  const { id, url } = await ada.launch("cpu");
  expect(url).toBe(`http://${id}.localhost:${site.port}/`);
  await page.goto(`${url}api/status`);
  await expect(page.getByText("kernels")).toBeVisible();
});

test("a proxy's header names the user on the Unix socket, and nowhere else", async ({ site, expectedErrors }) => {
  expectedErrors.push(/no user in the header/, /no cookie came back/);
  const passwords = site.write("passwords", "ada@lab.test:{PLAIN}a\nbo@lab.test:{PLAIN}b\n");
  const signIn = `location = /auth/sign-in { auth_basic lab; auth_basic_user_file ${passwords}; proxy_pass http://portico; }`;
  const settings = { oidc: undefined, proxy_sign_in: { header: "X-Remote-User" }, accounts: { domain: "lab.test" } };
  await site.startBehindNginx(
    { ...settings, listen: [site.httpSocket, `127.0.0.1:${site.port}`] },
    (example) =>
      example
        .replace('X-Remote-User ""', "X-Remote-User $portico_user")
        .replace("location /", `${signIn}\nlocation /`) + "map $uri $portico_user { /auth/sign-in $remote_user; }",
  );
  const ada = new Visitor(site.url);
  ada.headers = { authorization: `Basic ${btoa("ada@lab.test:a")}`, "x-remote-user": "bo@lab.test" };
  expect((await ada.go(`${site.url}/jobs`)).address).toBe(`${site.url}/jobs`);
  expect(await ada.api("GET", "/me")).toMatchObject({ user: "ada" });
  expect(await (await ada.withToken()).api("GET", "/me")).toMatchObject({ user: "ada" });

  const claim = (name: string | string[]) => ({ host: new URL(site.url).host, "x-remote-user": name });
  const [onPort, socketPath] = [`http://127.0.0.1:${site.port}`, site.httpSocket];
  expect((await send(`${onPort}/auth/sign-in`, { headers: claim("bo") })).status).toBe(401);
  expect((await send(`${onPort}/auth/sign-in`, { socketPath, headers: claim(["bo", "ada"]) })).status).toBe(401);
  expect((await send(`${onPort}/auth/sign-in`, { socketPath, headers: claim("bo") })).status).toBe(303);
  expect((await send(`${onPort}/auth/sign-in?again=true`, { socketPath, headers: claim("bo") })).status).toBe(400);
  expect(fs.statSync(socketPath).mode & 0o777).toBe(0o660);
  // The proxy now has someone else at this browser.
  await send(`${onPort}/api/v1/me`, { socketPath, headers: { ...claim("bo"), cookie: ada.cookie() } });
  expect(await ada.status("/me")).toBe(401);
});

test("a renewed certificate is taken up without a restart, and half a renewal is not", async ({
  site,
  expectedErrors,
}) => {
  expectedErrors.push(/the certificate was not renewed/);
  await site.start();
  const serial = () =>
    new Promise((resolve, reject) => {
      const socket = connect(connectionTo(new URL(site.url)), () => {
        resolve(socket.getPeerCertificate().serialNumber);
        socket.destroy();
      }).on("error", reject);
    });
  const [first, renewal] = [await serial(), `${site.folder}/renewal`];
  fs.mkdirSync(renewal);
  lab("certificate", renewal);
  site.write("certificate.pem", fs.readFileSync(`${renewal}/certificate.pem`));
  await until("the complaint", () => site.log.includes("is not the key of"));
  expect(await serial()).toBe(first);
  site.write("key.pem", fs.readFileSync(`${renewal}/key.pem`));
  await expect.poll(serial).not.toBe(first);
});
