import { run, unique } from "../../support/machine";
import { makeJobsPrivate } from "../../support/slurm";
import { expect, test } from "../../support/site-test";

test("under PrivateData each user's own worker is asked, and nobody sees another's jobs", async ({ site }) => {
  site.afterwards(await makeJobsPrivate());
  await site.start();
  const users = [await site.signIn("ada"), await site.signIn("bo")];
  const ids = await Promise.all(users.map((user) => user.submit("#SBATCH --hold\ntrue")));
  for (const [index, user] of users.entries()) {
    expect(await user.api("GET", "/jobs?scope=all")).toMatchObject({
      shows_everyone: false,
      jobs: [{ id: ids[index] }],
    });
    expect(await user.api("GET", "/jobs?limit=1")).toMatchObject({ active: 1, jobs: [{ id: ids[index] }] });
  }
});

test("a tile follows the GPUs that someone else takes", async ({ site, browseAs }) => {
  await site.start();
  const page = await browseAs("bo");
  await expect(page.getByText("4 free now")).toBeVisible();
  await (await site.signIn("ada")).submit("#SBATCH -p gpu --gres=gpu:rtxa4000:1 -o /dev/null\nsleep 600");
  await expect(page.getByText("3 free now")).toBeVisible();
});

test("a page hears of a job that was submitted outside the portal", async ({ site, browseAs }) => {
  await site.start();
  const [page, name] = [await browseAs("bo", "/jobs"), unique("outside")];
  await expect(page.getByRole("link", { name: "Everyone's" })).toBeVisible();
  const id = run(
    "runuser",
    "-u",
    "bo",
    "--",
    "sbatch",
    "--parsable",
    "--hold",
    "-D",
    "/",
    "-J",
    name,
    "--wrap=true",
  ).trim();
  await expect(page.getByRole("row", { name })).toBeVisible();
  expect(await (await site.signIn("cy")).api("GET", "/jobs?scope=all")).toMatchObject({ jobs: [{ id, user: "bo" }] });
  run("scancel", id);
  await expect(page.getByRole("row", { name })).toContainText("Cancelled");
});

test("everyone's list follows another user's job, whose page shows no output and offers nothing", async ({
  site,
  browseAs,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 403/);
  await site.start();
  const [page, ada, name] = [await browseAs("bo", "/jobs?scope=all"), await site.signIn("ada"), unique("hers")];
  await expect(page.getByText("The queue is empty.")).toBeVisible();
  const id = await ada.submit(`#SBATCH -J ${name} -o site-test\necho private; sleep 600`);
  await expect(page.getByRole("row", { name })).toContainText(/ada\s*Running/);
  await page.getByRole("link", { name }).click();
  await expect(page.getByText("Only its owner sees")).toBeVisible();
  await expect(page.getByRole("main").getByRole("button", { name: "Cancel" })).toHaveCount(0);

  await ada.api("POST", "/jobs/actions", { action: "cancel", ids: [id] });
  await expect(page.getByText("Cancelled", { exact: true })).toBeVisible();
  expect(await ada.api("GET", "/admin/audit?action=job.cancel")).toMatchObject({
    entries: [{ user: "ada", detail: id }],
  });
});

test("a site names its unit, reports budgets by a command and adds a template", async ({ site, browseAs }) => {
  site.write("Lattice run.sh", "#!/bin/sh\r\n# The group's usual run.\r\n#SBATCH -c 2 -t 2:00:00\r\ntrue\r\n");
  await site.start({
    jobs: { unit: "SBU", budget_command: ["sh", "-c", 'echo "base ${#USER}860.7"'], templates: site.folder },
  });
  const page = await browseAs("ada", "/jobs/new");
  await page.getByRole("button", { name: "Templates" }).click();
  await page.getByRole("button", { name: "Lattice run The group's usual run." }).click();
  await expect(page.getByRole("region", { name: "Cost" })).toContainText(/Costs at most 4 SBU\s*Budget left 3,860 SBU/);
});
