import { readFileSync } from "node:fs";
import type { Job } from "../../support/api";
import { run, unique } from "../../support/machine";
import { button, expectAccessible, field } from "../../support/pages";
import { fieldOf, rewriteRecord, sbatch } from "../../support/slurm";
import { confirm, expect, goTo, test } from "../../support/test";

test.use({ timezoneId: "Pacific/Auckland" });

test("a list is searched, sorted and paged, and its address brings the same view back", async ({ home, portal }) => {
  const name = unique("page");
  const array = await sbatch(portal, "-H", "-J", name, "--array=1-250", "--wrap=true");
  run("scontrol", "update", `JobId=${array}_[1-249]`, "Comment=split");
  for (const letter of ["b", "C", "a"]) await portal.submit(`#SBATCH -H -J ${name}-${letter}`);
  await goTo(home, "Jobs");
  await field(home, "Search").fill(name.toUpperCase());
  await home.getByRole("link", { name: "Job", exact: true }).click();
  const names = home.getByRole("rowheader");
  await expect(names).toHaveText([`${name} ${array}`, /-a /, /-b /, /-C /]);
  await home.getByRole("link", { name: "Job", exact: true }).click();
  await expectAccessible(home, home.url());
  await expect(names).toHaveText([/-C /, /-b /, /-a /, `${name} ${array}`]);

  await home.getByRole("link", { name: "250 tasks: 250 held" }).click();
  await home.getByRole("link", { name: "Next" }).click();
  await expect(home.getByText("201 to 250 of 250")).toBeVisible();
  await expect(names.first()).toHaveText(`${name} ${array}_201`);
  await portal.api("DELETE", `/jobs/${array}`);
});

test("a selection is held, released, requeued and cancelled, and nothing else is", async ({ home, portal }) => {
  const name = unique("many");
  const submit = () => portal.submit(`#SBATCH -J ${name} -q medium --begin=now+1hour\nsleep 600`);
  const ids = await Promise.all([submit(), submit(), submit()]);
  await home.goto(`${portal.url}/jobs?search=${name}`);
  const [row, toolbar] = [(id: string) => home.getByRole("row", { name: `${name} ${id}` }), home.getByRole("toolbar")];
  const act = async (verb: string) => {
    for (const id of ids.slice(0, 2)) await field(home, `Select ${id}`).check();
    await toolbar.getByRole("button", { name: `${verb} 2 jobs` }).click();
  };
  const expectBoth = async (text: string) => {
    for (const id of ids.slice(0, 2)) await expect(row(id)).toContainText(text);
  };
  await act("Hold");
  await expectBoth("Held");
  await act("Release");
  await expectBoth("Waiting for its start time");
  run("scontrol", "update", `JobId=${ids.slice(0, 2)}`, "StartTime=now");
  await expectBoth("Running");
  await act("Requeue");
  await confirm(home, "Requeue 2 jobs?", "Requeue");
  await expectBoth("Waiting");
  await act("Cancel");
  await confirm(home, "Cancel 2 jobs?", "Cancel the jobs");
  await expectBoth("Cancelled");
  expect(fieldOf(ids[2], "Reason")).toBe("BeginTime");
  expect(await portal.api("POST", "/jobs/actions", { action: "release", ids: [ids[0], "1"] })).toEqual({
    done: [],
    skipped: [ids[0], "1"],
  });
});

test("a task, a range of tasks and a part are shown as Slurm shows them, and acted on alone", async ({ portal }) => {
  const id = await portal.submit("#SBATCH --array=1-9%2\necho task $SLURM_ARRAY_TASK_ID; sleep 600");
  await Promise.all([portal.jobWhen(`${id}_1`, "running"), portal.jobWhen(`${id}_2`, "running")]);
  await expect.poll(async () => (await portal.send(`/jobs/${id}_2/output`)).body.toString()).toBe("task 2\n");
  const act = (action: string, ...ids: string[]) => portal.api("POST", "/jobs/actions", { action, ids });
  await act("hold", id);
  await act("cancel", `${id}_2`, `${id}_5`);
  await portal.jobWhen(`${id}_2`, "cancelled");
  const states = () => run("squeue", "-h", "-j", id, "-o", "%i %T %r").trim().split("\n").sort();
  expect(states()).toEqual([`${id}_1 RUNNING None`, `${id}_[3-4,6-9%2] PENDING JobHeldUser`]);
  await act("release", `${id}_[3-4,6-9%2]`);
  await portal.jobWhen(`${id}_3`, "running");
  await portal.api("DELETE", `/jobs/${id}`);

  const whole = await portal.submit("#SBATCH -q medium\n#SBATCH hetjob\n#SBATCH -q medium -c 2\nsleep 600");
  expect(await portal.jobWhen(`${whole}+1`, "running")).toMatchObject({ id: `${whole}+1`, cpus: 2 });
  await act("cancel", `${whole}+1`);
  await portal.jobWhen(`${whole}+1`, "cancelled");
  expect(fieldOf(`${whole}+0`, "State")).toContain("RUNNING");
});

test("an array's own page speaks for all of its tasks, and cancels them all", async ({ home, portal }) => {
  const id = await portal.submit("#SBATCH --array=1-6%2\n[ $SLURM_ARRAY_TASK_ID = 1 ] && exit 4; sleep 600");
  await home.goto(`${portal.url}/jobs/${id}`);
  await expect(home.getByText("An array of 6 tasks: 1 failed, 2 running and 3 waiting.")).toBeVisible();
  await home.getByRole("button", { name: "Cancel" }).click();
  await confirm(home, `(${id})`, "Cancel the job");
  await expect(home.getByRole("alert")).toHaveText(`Task ${id}_1: Its script ended with exit code 4.`);
  await expect(home.getByText("An array of 6 tasks: 5 cancelled and 1 failed.")).toBeVisible();
});

test("history is found by date, state and name, in the browser's zone, and exported safely", async ({
  home,
  portal,
}) => {
  const name = `=1+${unique("é")}`;
  const ids = [await sbatch(portal, "-J", name, "--wrap=exit 2"), await sbatch(portal, "-J", name, "--wrap=true")];
  // At 23:30 UTC it is the next day in Auckland.
  const then = Date.parse("2026-03-09T23:30Z") / 1000;
  const times = `time_submit=${then}, time_eligible=${then}, time_start=${then}, time_end=${then + 90}`;
  const old = await Promise.all(ids.map((id) => rewriteRecord(id, times)));

  await goTo(home, "Jobs");
  await home.getByRole("link", { name: "History" }).click();
  await field(home, "Search").fill(name);
  await expect(home).toHaveURL(/search=/);
  await field(home, "To").fill("2026-03-09");
  await expect(home.getByText("No job matches.")).toBeVisible();
  await field(home, "To").fill("2026-03-10");
  await expect(home.getByRole("rowheader")).toHaveCount(2);
  await field(home, "State").selectOption("Failed");
  await expect(home.getByRole("rowheader")).toHaveCount(1);
  await expect(home.getByRole("row", { name })).toContainText(/Failed.*exit code 2.*10 Mar 2026\s*1 min/);

  const download = home.waitForEvent("download");
  await home.getByRole("link", { name: "Export as CSV" }).click();
  const [, row, ...rest] = readFileSync(await (await download).path(), "utf8")
    .trim()
    .split("\n");
  expect(rest).toEqual([]);
  expect(row).toContain(`${old[0]},"'${name}","ada","base","compute","default","failed",2,"","2026-03-09T23:30:00Z"`);
  expect(await portal.api<Job>("GET", `/jobs/${old[1]}`)).toMatchObject({ state: "completed" });
});

test("a waiting job's time, partition and QoS are changed, within its limits", async ({ home, portal }) => {
  const id = await portal.submit("#SBATCH -H -t 2:00:00 -c 4");
  await home.goto(`${portal.url}/jobs/${id}`);
  await button(home, "Change").click();
  await field(home, "Partition").selectOption("scavenger");
  await field(home, "Time limit").fill("4 days");
  await expect(home.getByRole("dialog").getByRole("alert")).toContainText("allows 3 days per job");
  await field(home, "Time limit").fill("90m");
  await button(home, "Change the job").click();
  await expect(home.getByRole("region", { name: "Details" })).toContainText(
    /1 h 30 min.*Partition\s*scavenger.*QoS\s*scavenger/,
  );

  const refused = await portal.send("/jobs/changes", { method: "POST", body: { id, qos: "default" } });
  expect([refused.status, fieldOf(id, "QOS")]).toEqual([422, "scavenger"]);
});
