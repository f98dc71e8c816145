import { unique } from "../../support/machine";
import type { Job } from "../../support/api";
import { button, field } from "../../support/pages";
import { confirm, expect, goTo, test } from "../../support/test";

test("a job is submitted from the form, and its output grows on the page", async ({ home, portal }) => {
  const name = unique("count");
  await home.getByRole("link", { name: "New job" }).click();
  await field(home, "Script").fill("#!/bin/bash\necho first\nuntil [ -e go ]; do sleep 0.1; done\necho last\n");
  await field(home, "Name").fill(name);
  await field(home, "Time limit").fill("1h30");
  await expect(field(home, "Script")).toHaveValue(new RegExp(`--job-name=${name}\n#SBATCH --time=01:30:00\necho`));
  await home.getByRole("button", { name: "Submit", exact: true }).click();

  await expect(home.getByRole("heading", { level: 1 })).toContainText(name);
  await expect(home.getByRole("log")).toHaveText("first");
  portal.write("go", "");
  await expect(home.getByRole("log")).toHaveText("first last");
  await expect(home.getByText("Completed")).toBeVisible();
  await expect(home.getByRole("region", { name: "Details" })).toContainText(/Time limit\s*1 h 30 min/);
});

test("the form follows the script, asks about what is ambiguous, and survives a reload", async ({ home, portal }) => {
  await home.goto(`${portal.url}/jobs/new`);
  await field(home, "Script").fill("#!/bin/sh\n#SBATCH -t 1-12:00:00 -J 'two words'\ntrue\n");
  await expect(field(home, "Time limit")).toHaveValue("1 day 12 hours");
  await home.reload();
  await expect(field(home, "Name")).toHaveValue("two words");

  await field(home, "Time limit").clear();
  await field(home, "Time limit").pressSequentially("1:30");
  await expect(field(home, "Script")).toHaveValue(/-t 1-12:00:00/);
  await expect(field(home, "Time limit")).toHaveAccessibleDescription(/could be hours or minutes/);
  await expect(home.getByRole("button", { name: "Submit", exact: true })).toBeDisabled();
});

test("the list shows a job by itself, and cancels it", async ({ home, portal }) => {
  const name = unique("sleeper");
  await goTo(home, "Jobs");
  await portal.submit(`#SBATCH -J ${name}\nsleep 600`);
  const row = home.getByRole("row", { name });
  await expect(row).toContainText("Running");
  await row.getByRole("button", { name: "Cancel" }).click();
  await confirm(home, name, "Cancel the job");
  await expect(row).toContainText("Cancelled");
});

test("a job that failed says so, with its exit code and its errors", async ({ home, portal }) => {
  const name = unique("broken");
  await portal.submit(`#SBATCH -J ${name} -e errors-%j\necho boom >&2; exit 3`);
  await expect(home.getByRole("row", { name })).toContainText(/Failed.*exit code 3/);
  await home.getByRole("link", { name }).click();
  await expect(home.getByRole("region", { name: "Errors" })).toContainText("boom");
});

test("a script from Windows, with awkward text in it, runs as written", async ({ portal }) => {
  const name = "a|b <i>c</i> é";
  const script = `\ufeff#!/bin/sh\r\n#SBATCH --job-name="${name}"\r\necho done\r\n`;
  const { id, notes } = await portal.api<Job & { notes: string[] }>("POST", "/jobs", { script, workdir: "~" });
  expect(notes).toEqual(["Windows line ends or a byte-order mark were removed."]);
  expect((await portal.jobWhen(id, "completed")).name).toBe(name);
  expect((await portal.send(`/jobs/${id}/output`)).body.toString()).toBe("done\n");
});

test("a repeated Idempotency-Key queues one job", async ({ portal }) => {
  const sending = { method: "POST", headers: { "idempotency-key": "once" }, body: { script: "#!/bin/sh\ntrue\n" } };
  const replies = await Promise.all([portal.send("/jobs", sending), portal.send("/jobs", sending)]);
  expect(replies.map((reply) => reply.status)).toEqual([201, 201]);
  expect(replies[0].json()).toEqual(replies[1].json());
});

test("a job that could not run is refused, with the cause", async ({ portal }) => {
  const refused = await portal.send("/jobs", { method: "POST", body: { script: "echo hi", workdir: "~/missing" } });
  expect(refused.status).toBe(422);
  expect(refused.json()).toMatchObject({ code: "job_refused", problems: [{ field: "script" }, { field: "workdir" }] });
  expect((await portal.send("/jobs", { method: "POST", headers: { "content-length": "20000000" } })).status).toBe(413);
  expect((await portal.send("/jobs/4000000")).status).toBe(404);
  expect((await portal.send("/jobs/--all", { method: "DELETE" })).status).toBe(400);
});

test("a 10 GB log opens at its end, in colour and with its progress bar drawn, and is searched", async ({
  home,
  portal,
}) => {
  const grow = "truncate -s +10G big; { echo; seq 20000; echo 'Needle early'; seq 30000; } >>big";
  const draw = String.raw`printf '10%%\r55%%\r100%%\n\033[31m<b>red</b>\033[0m\n'`;
  const id = await portal.submit(`#SBATCH -o big\nexec >>big\n${grow}\n${draw}`);
  await portal.jobWhen(id, "completed");
  await home.goto(`${portal.url}/jobs/${id}`);
  const log = home.getByRole("log");
  await expect(log).toHaveText(/\n30000\n100%\n<b>red<\/b>\n$/);
  await expect(log.getByText("<b>red</b>")).toBeInViewport();
  await expect(log.getByText("<b>red</b>")).toHaveAttribute("data-colour", "1");
  await expect(home.getByText("The end of 11 GB")).toBeVisible();

  await button(home, "Search the log").click();
  await home.keyboard.type("needle");
  await button(home, "Needle early").click();
  await expect(log.locator("mark")).toHaveText("Needle");
  await button(home, "Follow the end").click();
  await expect(log).toContainText("100%");
  const end = await portal.send(`/jobs/${id}/output`, { headers: { range: "bytes=-5" } });
  expect(end.body.toString()).toBe("\x1b[0m\n");
});

test("the browser is notified when a job starts and ends, once that is asked for", async ({ home, portal }) => {
  await home.context().grantPermissions(["notifications"]);
  // A headless browser shows none, so the calls are recorded.
  await home.addInitScript(`window.notified = []; window.Notification = new Proxy(Notification, {
    construct: (Real, [title, options]) => (notified.push(title), new Real(title, options)) })`);
  await home.goto(`${portal.url}/jobs`);
  const following = () => home.waitForResponse(/limit=500/);
  await Promise.all([following(), button(home, "Notify me").click()]);
  await expect(button(home, "Notify me")).toHaveAttribute("aria-pressed", "true");
  await Promise.all([following(), home.goto(`${portal.url}/files`)]);

  const id = await portal.submit("#SBATCH -J watched\nuntil [ -e go ]; do sleep 0.1; done; exit 1");
  await expect.poll(() => home.evaluate("notified")).toEqual([`Started: watched (${id})`]);
  portal.write("go", "");
  await expect.poll(() => home.evaluate("notified")).toEqual([`Started: watched (${id})`, `Failed: watched (${id})`]);
});
