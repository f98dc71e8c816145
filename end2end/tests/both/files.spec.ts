import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { connect } from "node:net";
import type { Page } from "@playwright/test";
import { confirm, expect, goTo, test } from "../../support/test";

const content = (path: string) => `/files/content?path=${encodeURIComponent(path)}`;

async function upload(page: Page, names: string | string[], buffer: Buffer) {
  await expect(page.getByLabel("Upload", { exact: true })).toBeEnabled();
  await page
    .getByLabel("Upload", { exact: true })
    .setInputFiles([names].flat().map((name) => ({ name, mimeType: "", buffer })));
}

async function download(page: Page, name: string): Promise<Buffer> {
  const started = page.waitForEvent("download");
  await page.getByRole("link", { name: `Download ${name}`, exact: true }).click();
  return fs.readFileSync(await (await started).path());
}

test("a file is uploaded into a folder and downloaded again", async ({ home, portal }) => {
  portal.write("runs/.keep", "");
  const bytes = randomBytes(3_000_000);
  await goTo(home, "Files");
  await home.getByRole("link", { name: "runs" }).click();
  await expect(home.getByRole("heading", { level: 1 })).toHaveText("Home / runs");
  await upload(home, "data.bin", bytes);
  await expect(home.getByRole("row", { name: "data.bin" })).toContainText("3 MB");
  expect(fs.statSync(`${portal.home}/runs/data.bin`).uid).toBe(portal.account.uid);
  expect((await download(home, "data.bin")).equals(bytes)).toBe(true);
});

test("an upload replaces a file only when told to", async ({ home, portal }) => {
  const path = portal.write("notes.txt", "old");
  await goTo(home, "Files");
  for (const [answer, kept] of [
    ["Skip", "old"],
    ["Replace", "new"],
  ]) {
    await upload(home, "notes.txt", Buffer.from("new"));
    await confirm(home, "Replace notes.txt?", answer);
    await expect(home.getByText("Uploading")).toBeHidden();
    expect(fs.readFileSync(path, "utf8")).toBe(kept);
  }
});

test("a double click answers one question, and not the next", async ({ home, portal }) => {
  const paths = ["a", "b"].map((name) => portal.write(name, "old"));
  await goTo(home, "Files");
  await upload(home, ["a", "b"], Buffer.from("new"));
  await confirm(home, "Replace a?", "Replace");
  await expect(home.getByRole("dialog", { name: "Replace b?" })).toBeVisible();
  await home.mouse.down({ clickCount: 2 });
  await home.mouse.up({ clickCount: 2 });
  await confirm(home, "Replace b?", "Skip");
  await expect(home.getByText("Uploaded a.")).toBeVisible();
  expect(paths.map((path) => fs.readFileSync(path, "utf8"))).toEqual(["new", "old"]);
});

test("a large upload that cannot be saved says why", async ({ home, portal, expectedErrors }) => {
  expectedErrors.push(/status of 404/);
  portal.write("gone/.keep", "");
  await home.goto(`${portal.url}/files?path=~/gone`);
  await expect(home.getByText("0 items")).toBeVisible();
  fs.rmSync(`${portal.home}/gone`, { recursive: true });
  // It takes no room, and far longer to send than the portal goes on listening.
  const big = portal.write("big.bin", "");
  fs.truncateSync(big, 200_000_000_000);
  await expect(home.getByLabel("Upload", { exact: true })).toBeEnabled();
  await home.getByLabel("Upload", { exact: true }).setInputFiles(big);
  await expect(home.getByText(/big.bin was not uploaded. Could not write in .*gone: it does not exist./)).toBeVisible();
});

test("awkward names are text, and open and download", async ({ home, portal }) => {
  const names = ["a #1?.txt", "50%20+&.txt", "<b>bold<b>", "-rf", "back\\slash"];
  for (const name of names) portal.write(name, `<!-- </script> ${name}`);
  fs.writeFileSync(Buffer.from(`${portal.home}/bytes\xff`, "latin1"), "<!-- </script> bytes\ufffd");
  fs.symlinkSync("nowhere", `${portal.home}/dangling`);
  execFileSync("mkfifo", [`${portal.home}/pipe`]);

  await home.goto(`${portal.url}/files`);
  await expect(home.getByRole("row", { name: "dangling" })).toContainText("broken link");
  await expect(home.getByRole("row", { name: "pipe" })).toContainText("not an ordinary file");
  for (const name of [...names, "bytes\ufffd"]) {
    expect((await download(home, name)).toString()).toBe(`<!-- </script> ${name}`);
    await home.getByRole("link", { name, exact: true }).click();
    await expect(home.locator("pre")).toHaveText(`<!-- </script> ${name}`);
    await home.reload();
    await expect(home.locator("pre")).toHaveText(`<!-- </script> ${name}`);
    await goTo(home, "Files");
  }
});

test("a long folder is sorted and paged through its address", async ({ home, portal }) => {
  for (let run = 1; run <= 230; run++) portal.write(`run-${run}`, "x".repeat(run));
  await goTo(home, "Files");
  const names = home.getByRole("rowheader");
  await expect(names.nth(9)).toHaveText("run-10");
  await home.getByRole("link", { name: "Size" }).click();
  await home.getByRole("link", { name: "Next" }).click();
  await expect(names).toHaveCount(30);
  await expect(names.first()).toHaveText("run-30");
  await home.goBack();
  await expect(names.first()).toHaveText("run-230");
});

test("a user's HTML or SVG never runs as the portal", async ({ home, portal }) => {
  const script = "<script>localStorage.ran = 'yes'</script>";
  portal.write("page.html", script);
  portal.write("plot.svg", `<svg xmlns="http://www.w3.org/2000/svg" width="40" height="30">${script}</svg>`);
  for (const name of ["page.html", "plot.svg"]) {
    const { headers } = await portal.send(content(`~/${name}`));
    expect(headers["content-disposition"]).toMatch(/^attachment/);
    expect(headers["content-security-policy"]).toMatch(/^sandbox;/);
  }
  await home.goto(`${portal.url}/files/view?path=~/plot.svg`);
  await expect(home.getByRole("img", { name: "plot.svg" })).toHaveJSProperty("naturalWidth", 40);
  expect(await home.evaluate("localStorage.ran")).toBeUndefined();
});

test("the API writes only over the version that was read, serves ranges, and deletes with care", async ({ portal }) => {
  portal.write("data/.keep", "");
  const put = (body: string, headers = {}) => portal.send(content("~/data/x"), { method: "PUT", body, headers });
  const remove = async (query: string) => (await portal.send(`/files?${query}`, { method: "DELETE" })).status;

  const created = await put("0123456789");
  expect(created.status).toBe(201);
  expect((await put("blind")).status).toBe(412);
  expect((await put("abcdefgh", { "if-match": created.headers.etag })).status).toBe(204);
  expect((await put("late", { "if-match": created.headers.etag })).status).toBe(412);
  const part = await portal.send(content("~/data/x"), { headers: { range: "bytes=2-4" } });
  expect([part.status, part.body.toString()]).toEqual([206, "cde"]);

  expect([await remove("path="), await remove("path=~&recursive=true"), await remove("path=~/data")]).toEqual([
    400, 400, 409,
  ]);
  expect(await remove("path=~/data&recursive=true")).toBe(204);
  expect(fs.existsSync(`${portal.home}/data`)).toBe(false);
});

test("an upload that is cut off leaves the old file and nothing else", async ({ portal }) => {
  const path = portal.write("data/x", "old");
  const socket = connect(Number(new URL(portal.url).port), "127.0.0.1");
  const headers = `Host: localhost\r\nAuthorization: Bearer ${portal.token}\r\nIf-Match: *\r\nContent-Length: 100`;
  socket.write(`PUT /api/v1${content(path)} HTTP/1.1\r\n${headers}\r\n\r\nhalf`);
  await expect.poll(() => fs.readdirSync(`${portal.home}/data`)).toHaveLength(2);
  socket.destroy();
  await expect.poll(() => fs.readdirSync(`${portal.home}/data`)).toEqual(["x"]);
  expect(fs.readFileSync(path, "utf8")).toBe("old");
});
