import { existsSync } from "node:fs";
import { run, runAs, unique } from "../../support/machine";
import { button, expectAccessible, field, region } from "../../support/pages";
import { fieldOf } from "../../support/slurm";
import { expect, test } from "../../support/test";

test.use({ timezoneId: "Asia/Kolkata" });
const idOnPage = (url: string) => url.split("/").pop()!;

test("the form shows limits, what is free and the cost, names the limit that is broken, and fixes it", async ({
  home,
}) => {
  await home.getByRole("link", { name: "New job" }).click();
  await expect(field(home, "Partition").getByRole("option")).toHaveText(["compute", "gpu", "scavenger"]);
  await field(home, "Account").selectOption("vision");
  await field(home, "Partition").selectOption("gpu");
  await expect(field(home, "Partition")).toHaveAccessibleDescription("6 GPUs and 48 CPUs free");
  await field(home, "GPU model").selectOption("RTX A4000 (4 free)");
  await expect(field(home, "GPUs")).toHaveAccessibleDescription("Up to 1");
  for (const [label, value] of Object.entries({ GPUs: "2", CPUs: "4", Memory: "32 GB", "Time limit": "12h" }))
    await field(home, label).fill(value);
  await expect(home.getByRole("alert")).toContainText(
    "QoS default allows 1 GPU per job, so this job would wait for ever.",
  );
  await expect(home.locator("[data-ink=wrong]")).toHaveText("--gres=gpu:rtxa4000:2");
  await expect(home.getByRole("region", { name: "Cost" })).toContainText(
    /at most 336 billing units\s*Budget left [\d,]+ /,
  );
  await expect(button(home, "Submit")).toBeDisabled();

  await button(home, "Use QoS medium").click();
  await expect(field(home, "GPUs")).toHaveAccessibleDescription("Up to 2");
  await button(home, "Submit").click();
  await expect(home.getByRole("log")).toHaveText("Hello from g1");
  await expect(region(home, "Details")).toContainText("2 × RTX A4000");
  await expect(region(home, "Cost")).toContainText("of at most 336");
});

test("every other field reaches Slurm as it was meant, at the browser's own time", async ({ home, portal }) => {
  const earlier = await portal.submit("#SBATCH -H -J earlier");
  await home.getByRole("link", { name: "New job" }).click();
  for (const title of [/Several nodes/, /Array, dep/, /E-mail, output/]) await home.getByText(title).click();
  await field(home, "Count memory per").selectOption("CPU");
  const typed = {
    Nodes: "1",
    Tasks: "2",
    "Tasks per node": "2",
    Memory: "1,5 GB",
    Array: "1 - 5, 9",
    "At once": "2",
    "E-mail address": "ada@example.org",
    "Output file": "my logs/%A_%a",
    "Error file": "%A.err",
    "Node features": "epyc avx2",
    "Nodes to use": "c2",
    "Nodes to avoid": "c1",
    "Start no sooner than": "2031-03-04T09:30",
  };
  for (const [label, value] of Object.entries(typed)) await field(home, label).fill(value);
  await field(home, "Fails").check();
  await field(home, "Wait until a job").selectOption("has ended");
  await field(home, "Add one of my jobs").selectOption(`earlier (${earlier})`);
  await expect(field(home, "Dependencies")).toHaveAccessibleDescription(`Starts when job ${earlier} has ended`);
  await expect(home.getByText("my logs does not exist. Portico creates it")).toBeVisible();
  await expect(home.getByRole("region", { name: "Cost" })).toContainText("at most 12 ");
  await expectAccessible(home, home.url());
  await button(home, "Submit").click();

  await expect(home.getByText(/An array of 6 tasks/)).toBeVisible();
  const record = run("scontrol", "-o", "show", "job", idOnPage(home.url()));
  const expected = [
    "NumTasks=2",
    "NtasksPerN:B:S:C=2:",
    "MinMemoryCPU=1.50G",
    "ArrayTaskId=1-5,9%2",
    "MailUser=ada@example.org MailType=FAIL",
    "Features=epyc&avx2",
    "ReqNodeList=c2 ExcNodeList=c1",
    `Dependency=afterany:${earlier}`,
    `StdOut=${portal.home}/my logs/`,
  ];
  expect(expected.filter((part) => !record.includes(part))).toEqual([]);
  expect(existsSync(`${portal.home}/my logs`)).toBe(true);

  await portal.api("DELETE", `/jobs/${earlier}`);
  const script = await portal.api<{ script: string }>("GET", `/jobs/${idOnPage(home.url())}/script`);
  expect(script.script).toContain(`--begin=uts${Date.parse("2031-03-04T04:00Z") / 1000}`);
});

test("modules are found, come with what they need, and an environment is active in the job", async ({
  home,
  portal,
}) => {
  await runAs("ada", ["python3", "-m", "venv", "--without-pip", `${portal.home}/my env`]);
  await home.getByRole("link", { name: "New job" }).click();
  await field(home, "Script").fill('#!/bin/bash -l\necho "$LOADEDMODULES"; command -v python\n');
  await field(home, "Software").fill("mpi");
  await home.getByRole("option", { name: /OpenMPI\/4.1 With GCC\/12.2/ }).click();
  await field(home, "Software").fill("cuda");
  await expect(home.getByRole("listbox").getByRole("option")).toHaveText([/CUDA\/12.4/, /CUDA\/12.6/, /CUDA\/11.8/]);
  await home.keyboard.press("ArrowDown");
  await home.keyboard.press("Enter");
  await home.getByText("Conda or virtual").click();
  await field(home, "Virtual environment").fill("~/my env");
  await expect(field(home, "Script")).toHaveValue(
    /module purge\nmodule load GCC\/12.2 OpenMPI\/4.1 CUDA\/12.6\nsource/,
  );
  await button(home, "Submit").click();
  await expect(home.getByRole("log")).toHaveText(`GCC/12.2:OpenMPI/4.1:CUDA/12.6 ${portal.home}/my env/bin/python`);
});

test("notes tell of an unknown module, a folder that is not shared, and preemption", async ({ home }) => {
  await home.getByRole("link", { name: "New job" }).click();
  await field(home, "Script").fill("#!/bin/bash -l\nmodule load cuda/11.8\ntrue\n");
  await expect(home.getByText("No module is named cuda/11.8.")).toBeVisible();
  await button(home, "Use CUDA/11.8").click();
  await expect(button(home, "Remove CUDA/11.8")).toBeVisible();
  await field(home, "Folder").fill("/tmp");
  await expect(home.getByText("/tmp seems to be on this machine only")).toBeVisible();
  await field(home, "Partition").selectOption("scavenger");
  await expect(home.getByText("Other jobs may preempt this one")).toBeVisible();
  await expect(button(home, "Submit")).toBeEnabled();
});

test("a dependency that cannot be met, and a module that needs another, are told of", async ({ home, portal }) => {
  const failed = await portal.jobWhen(await portal.submit("false"), "failed");
  await home.goto(`${portal.url}/jobs/new`);
  await field(home, "Script").fill(`#!/bin/bash -l\n#SBATCH -d afterok:${failed.id}\nml OpenMPI/4.1\n`);
  await expect(home.getByText(`Job ${failed.id} is over (failed), so this one may wait for ever.`)).toBeVisible();
  await expect(home.getByText("Module OpenMPI/4.1 can be loaded only after GCC/12.2.")).toBeVisible();
  await field(home, "Dependencies").fill(`afternotok:${failed.id},afterok:9999999`);
  await expect(home.getByText("There is no job 9999999 that you can see")).toBeVisible();
});

test("what the form cannot read is named, and is taken once it makes sense", async ({ home }) => {
  await home.getByRole("link", { name: "New job" }).click();
  await home.getByText("Array, dependencies").click();
  await field(home, "At once").fill("2");
  await expect(home.getByText("What is typed under At once cannot be read.")).toBeVisible();
  await field(home, "Array").pressSequentially("1-10");
  await expect(field(home, "Script")).toHaveValue(/--array=1-10%2\n/);
  await expect(button(home, "Submit")).toBeEnabled();

  await field(home, "Script").fill("#!/bin/sh\n#SBATCH -J train\n#SBATCH --mail-user=<your email>\n");
  await expect(home.getByText("The form waits until the marked line")).toBeVisible();
  await expect(field(home, "Name")).toHaveValue("train");
  await expect(field(home, "Array")).toHaveValue("");
});

test("maintenance in the way is told of and can be ducked, and a reservation of mine is on offer", async ({
  portal,
  page,
}) => {
  const [maintenance, course] = [unique("maintenance"), unique("course")];
  const reserve = (name: string, ...rest: string[]) =>
    run("scontrol", "create", "reservation", `ReservationName=${name}`, ...rest);
  reserve(maintenance, "StartTime=now+3hours", "Duration=600", "Nodes=ALL", "Users=root", "Flags=MAINT,IGNORE_JOBS");
  reserve(course, "StartTime=now", "Duration=120", "Nodes=c2", "Users=ada", "Flags=IGNORE_JOBS");
  try {
    await page.goto(portal.link);
    await page.getByRole("link", { name: "New job" }).click();
    await field(page, "Time limit").fill("5h");
    await expect(page.getByText(/Maintenance begins in 2 h 5\d min, before this job could end/)).toBeVisible();
    await button(page, "Submit").click();
    await page.getByRole("button", { name: /Use 2 hours 4\d minutes/ }).click();
    await expect(page.getByRole("log")).toHaveText("Hello from c1");

    await page.goto(`${portal.url}/jobs/new`);
    await expect(field(page, "Reservation").getByRole("option")).toHaveText(["None", course]);
    await field(page, "Reservation").selectOption(course);
    await button(page, "Submit").click();
    await expect(page.getByRole("log")).toHaveText("Hello from c2");
  } finally {
    await portal.cancelOwnJobs();
    for (const name of [maintenance, course]) run("scontrol", "delete", `ReservationName=${name}`);
  }
});

test("a portal of one's own takes its unit, smallest share and budget from a file, or says why not", async ({
  unstarted,
}) => {
  const settings = '[jobs]\nunit = "SBU"\nbudget_command = ["echo", "10"]\nsmallest_share = { compute = 0.25 }\n';
  unstarted.write(".config/portico/portico.toml", settings);
  const portal = await unstarted.start();
  const check = () => portal.api("POST", "/jobs/check", { script: "#!/bin/sh\n" });
  expect(await check()).toMatchObject({
    cost: { billing: 1, most: 16, budget_left: 10, unit: "SBU" },
    warnings: [{ message: "The job can cost 16 SBU, and only 10 are left." }],
  });
  portal.write(".config/portico/portico.toml", settings.replace("unit", "units"));
  await portal.killWorker();
  expect(await check()).toMatchObject({
    problems: [],
    warnings: [{ message: expect.stringContaining("line 2: unknown key `units`") }],
  });
});

test("each built-in template runs", async ({ home, portal }) => {
  const outputs = { Serial: "Running on c", OpenMP: "4 threads", MPI: "c2", GPU: "with GPU 0", Array: "Task " };
  for (const [name, output] of Object.entries(outputs)) {
    await home.goto(`${portal.url}/jobs/new`);
    await button(home, "Templates").click();
    await home.getByRole("button", { name: new RegExp(`^${name} `) }).click();
    if (name === "GPU") await expect(field(home, "Partition")).toHaveValue("gpu");
    await expect(field(home, "Name")).toHaveValue(name.toLowerCase());
    await button(home, "Submit").click();
    await expect(home.getByRole("log")).toContainText(output);
    await portal.jobWhen(idOnPage(home.url()), "completed");
  }
});

test("a refused job can be submitted anyway, says why it will never start, and is mended where it waits", async ({
  home,
}) => {
  await home.getByRole("link", { name: "New job" }).click();
  await field(home, "CPUs").fill("5");
  await button(home, "Submit anyway").click();
  await expect(home.getByRole("alert")).toContainText(
    "It will never start as it is. QoS default allows 4 CPUs per job.",
  );
  await button(home, "Use QoS medium").click();
  await expect(home.getByRole("log")).toContainText("Hello from");
  expect(fieldOf(idOnPage(home.url()), "QOS")).toBe("medium");
});
