import { readdirSync, readFileSync } from "node:fs";
import { UPGRADE } from "../../support/http";
import { run, until } from "../../support/machine";
import { expectAccessible } from "../../support/pages";
import { expect, test } from "../../support/site-test";
import { confirm } from "../../support/test";
import { Visitor } from "../../support/visitor";

test("a token is shown once, stored as a digest, and revoked with its sockets", async ({ site, browseAs }) => {
  await site.start();
  const page = await browseAs("bo");
  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByLabel("Name").fill("  my <b>laptop ");
  await page.getByLabel("Access").selectOption("Full");
  await page.getByLabel("Expires after").selectOption("7 days");
  await page.getByRole("button", { name: "Make the token" }).click();
  const secret = await page.getByLabel("Copy my <b>laptop now").inputValue();
  await page.getByRole("button", { name: "Copy" }).click();
  await expect(page.getByText("The token is copied.")).toBeVisible();

  const script = Object.assign(new Visitor(site.url), { headers: { authorization: `Bearer ${secret}` } });
  const { id } = await script.api<{ id: string }>("POST", "/terminals");
  const { socket } = await script.send(`/terminals/${id}/stream`, { headers: UPGRADE });
  expect(await script.status("/tokens", { method: "POST", body: { name: "longer", days: 300 } })).toBe(403);
  const stored = readdirSync(`${site.folder}/state`).filter((name) => name.startsWith("portico.db"));
  const everywhere = [
    site.log,
    await (await page.reload())?.text(),
    ...stored.map((name) => readFileSync(`${site.folder}/state/${name}`, "latin1")),
  ];
  expect(everywhere.filter((text) => text?.includes(secret))).toEqual([]);
  await expect(page.getByRole("row", { name: "my <b>laptop" })).toContainText(/Full\s*Today/);

  await page.getByRole("button", { name: "Revoke my <b>laptop" }).click();
  await confirm(page, "Revoke my <b>laptop?", "Revoke it");
  await expect(page.getByText("You have no tokens.")).toBeVisible();
  await until("the socket to close", () => socket?.readableEnded);
  expect(await script.status("/me")).toBe(401);
});

test("a token needs a name and a lifetime within the site's, outlives its sign-in, and expires", async ({ site }) => {
  await site.start({ lifetimes: { token_days: 10 } });
  const bo = await site.signIn("bo");
  const refusal = async (body: object) =>
    (await bo.send("/tokens", { method: "POST", body })).json<{ detail: string }>().detail;
  expect(await refusal({ name: " ", days: 1 })).toContain("Give the token a name");
  expect(await refusal({ name: "a", days: 11 })).toBe("A token can last from 1 to 10 days.");
  expect(await refusal({ name: "a", days: 1, readonly: true })).toContain("unknown field `readonly`");

  const [lasting, expiring] = [await bo.withToken(), await bo.withToken()];
  await bo.send(`${site.url}/auth/sign-out`, { method: "POST" });
  await site.stop("front");
  const age = `update credentials set expires = expires - 86400 where id = '${expiring.tokenId}'`;
  const sql =
    "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]); db.execute(sys.argv[2]); db.commit(); db.close()";
  run("runuser", "-u", site.front.name, "--", "/usr/bin/python3", "-c", sql, `${site.folder}/state/portico.db`, age);
  await site.startFront();
  expect([await lasting.status("/me"), await expiring.status("/me")]).toEqual([200, 401]);
});

test("a download stops, visibly unfinished, when its token is revoked", async ({ site }) => {
  await site.start();
  const bo = await site.signIn("bo");
  const script = await bo.withToken();
  const [file, copy] = [site.write("huge", ""), `${site.folder}/copy`];
  run("truncate", "-s", "1T", file);
  const curl = [
    "curl",
    "-sk",
    "--limit-rate",
    "5M",
    "-o",
    copy,
    "-H",
    `Authorization: ${script.headers.authorization}`,
  ];
  await site.spawn("download", [...curl, `${site.url}/api/v1/files/content?path=${file}`], () =>
    readdirSync(site.folder).includes("copy"),
  );
  await bo.send(`/tokens/${script.tokenId}`, { method: "DELETE" });
  expect(await until("curl to fail", () => site.children.download.exitCode)).toBeGreaterThan(0);
});

test("curl is told why an upload over HTTP/2 is refused", async ({ site }) => {
  await site.start();
  const { headers } = await (await site.signIn("bo")).withToken(true);
  const upload = [
    "-sk",
    "--http2",
    "-T",
    site.write("large", Buffer.alloc(50 << 20)),
    `${site.url}/api/v1/files/content?path=~/x`,
  ];
  expect(run("curl", "-H", `Authorization: ${headers.authorization}`, ...upload)).toContain("This token is read-only");
  expect(run("curl", "-H", "Authorization: Bearer guess", ...upload)).toContain("The token is unknown");
});

test("the reference page describes the API", async ({ site, browseAs }) => {
  await site.start();
  const page = await browseAs("bo", "/settings");
  await page.getByRole("link", { name: "API reference" }).click();
  const submit = page
    .getByRole("article")
    .filter({ has: page.getByRole("heading", { name: "POST /api/v1/jobs", exact: true }) });
  await expect(submit).toContainText(/Needs a full token. Answers 201 with Submitted.*force boolean, optional/);
  await submit.getByRole("link", { name: "Submitted" }).click();
  await expect(page.getByRole("heading", { name: "Submitted", exact: true })).toBeInViewport();
  await expectAccessible(page, `${site.url}/settings/api`);
});
