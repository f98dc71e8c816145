import * as fs from "node:fs";
import { send } from "../../support/http";
import { run, unique, until } from "../../support/machine";
import { expectAccessible } from "../../support/pages";
import { expect, test } from "../../support/site-test";
import { confirm, goTo } from "../../support/test";
import { Visitor } from "../../support/visitor";

test("an administrator sees who is there and what they did, and can sign them out", async ({ site, browseAs }) => {
  await site.start();
  const page = await browseAs("ada");
  await goTo(page, "Admin");
  const bo = await site.signIn("bo");
  const script = await bo.withToken();
  await new Visitor(site.url).trySignIn("guest");
  const job = await script.submit("#SBATCH -o /dev/null\necho a-private-script");
  const session = await bo.launch("cpu");
  await bo.send("/files/content?path=~/site-test", { method: "PUT", body: "" });
  await bo.send("/files?path=~/site-test", { method: "DELETE" });
  const row = page.getByRole("row", { name: /^bo / });
  await expect(row).toContainText(
    new RegExp(`1 browser · 1 token.*MB · pid ${site.workerOf("bo")}.*Job ${session.job_id}, ready`),
  );
  await expectAccessible(page, `${site.url}/admin`);
  await expectAccessible(page, `${site.url}/admin/audit`);
  await page.setViewportSize({ width: 1366, height: 740 });
  await expect(page.getByRole("row", { name: "sign-in.refuse" })).toContainText(/guest.*no such account/);

  await page.getByLabel("User").fill("bo");
  await page.getByRole("button", { name: "Search" }).click();
  await expect(page.locator("tbody tr")).toHaveText([
    /bo\s*file.delete\s*~\/site-test/,
    new RegExp(`bo\\s*session.launch\\s*${session.id}`),
    new RegExp(`bo\\s*job.submit\\s*${job}.*token “script”`),
    /bo\s*token.create\s*script \(full, 1 day\)/,
    /bo\s*sign-in.begin/,
  ]);
  const logged = site.log
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(logged).toContainEqual(expect.objectContaining({ action: "job.submit", user: "bo", detail: job }));
  expect(site.log).not.toContain("a-private-script");

  await goTo(page, "Admin");
  await page.getByRole("button", { name: "Sign out bo" }).click();
  await confirm(page, "Sign bo out everywhere?", "Sign them out");
  await expect(row).not.toContainText("browser");
  expect([await bo.status("/me"), await script.status("/me")]).toEqual([401, 200]);
  await page.getByRole("button", { name: "Revoke all bo" }).click();
  await confirm(page, /tokens of bo/, "End them all");
  await expect.poll(() => script.status("/me")).toBe(401);
});

test("an administrator has no way into a user's things, and loses the page with the group", async ({
  site,
  browseAs,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 403/);
  const admin_group = site.addGroup();
  const user = site.addAccount(["-G", admin_group]);
  await site.start({ admin_group }, { recheck_seconds: 1 });
  const [page, admin, bo] = [await browseAs(user, "/admin"), await site.signIn(user), await site.signIn("bo")];
  const [{ id }, { home }] = [
    await bo.api<{ id: string }>("POST", "/terminals"),
    await bo.api<{ home: string }>("GET", "/me"),
  ];
  expect([
    await admin.status(`/files?path=${home}`),
    await admin.status(`/terminals/${id}`, { method: "DELETE" }),
  ]).toEqual([403, 404]);

  process.kill(site.workerOf("bo")!, "SIGSTOP");
  await page.reload();
  await expect(page.getByRole("row", { name: /^bo / })).toContainText("Not answering");
  run("gpasswd", "-d", user, admin_group);
  await expect(page.getByRole("navigation").getByRole("link", { name: "Admin" })).toBeHidden();
  expect(await admin.status("/admin/users")).toBe(403);
});

test("the site's name, logo, help and announcements follow its file", async ({ site, browseAs, expectedErrors }) => {
  expectedErrors.push(/changed configuration was not taken up/);
  const logo = site.write(
    "logo.svg",
    '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><circle r="9"/></svg>',
  );
  const announcements = [
    { text: "**Now**, see [the plan](https://example.org/plan) <img src=x onerror=alert(1)>", start: "2001-01-01" },
    { text: "Long past", end: "2001-01-01" },
    { text: "Far ahead", start: "2999-01-01" },
  ];
  await site.start({
    name: "Lab <HPC>",
    logo,
    help: [{ label: "User guide", url: "https://example.org/guide" }],
    announcements,
  });
  const page = await browseAs("bo");
  await expect(page.getByRole("link", { name: "Lab <HPC>" }).locator("img")).toHaveJSProperty("naturalWidth", 9);
  await expect(page.getByRole("link", { name: "User guide" })).toHaveAttribute("href", "https://example.org/guide");
  await expect(page.locator(".notice")).toHaveText(["Now, see the plan <img src=x onerror=alert(1)>"]);
  await expect(page.locator(".notice strong")).toHaveText("Now");
  await expectAccessible(page, site.url);

  site.write("portico.toml", "url = ");
  await until("the complaint", () => site.log.includes("was not taken up"));
  await goTo(page, "Files");
  const inSeconds = (seconds: number) => new Date(Date.now() + seconds * 1000).toISOString();
  site.settings.announcements = [{ text: "Going down", warning: true, start: inSeconds(3), end: inSeconds(9) }];
  site.configure();
  await expect(page.getByText("Going down")).toBeVisible();
  await expect(page.getByText("Going down")).toBeHidden();
});

test("metrics are for a scraper with the token, and name nobody", async ({ site }) => {
  const token = unique("a-scrapers-token");
  const token_file = site.write("scraper", `${token}\n`, 0o600);
  fs.chownSync(token_file, site.front.uid, 0);
  await site.start({ metrics: { token_file } });
  await (await site.signIn("cy")).api("GET", "/me");
  const scrape = (secret: string, path = "/metrics") =>
    send(site.url + path, { headers: { authorization: `Bearer ${secret}`, host: "apps.lab.test:1" } });
  expect([(await scrape("guess")).status, (await scrape(token, "/api/v1/me")).status]).toEqual([401, 403]);
  const text = (await scrape(token)).body.toString();
  expect(text).toMatch(/^portico_signed_in_users 1$/m);
  expect(text).toMatch(/^portico_actions_total\{action="sign-in.begin"\} 1$/m);
  expect(text).not.toMatch(/\bcy\b/);
});
