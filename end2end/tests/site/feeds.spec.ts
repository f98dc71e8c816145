import * as fs from "node:fs";
import { LAB_DIR, run, unique, until } from "../../support/machine";
import { expect, test } from "../../support/site-test";

test("under PrivateData each user's own worker is asked, and nobody sees another's jobs", async ({ site }) => {
  const overrides = `${LAB_DIR}/etc/slurm.local.conf`;
  const before = fs.readFileSync(overrides);
  site.afterwards(() => {
    fs.writeFileSync(overrides, before);
    run("scontrol", "reconfigure");
  });
  fs.appendFileSync(overrides, "PrivateData=jobs\n");
  run("scontrol", "reconfigure");
  await until("Slurm to take it up", () => /PrivateData += jobs/.test(run("scontrol", "show", "config")));
  await site.start();
  const users = [await site.signIn("ada"), await site.signIn("bo")];
  const ids = await Promise.all(users.map((user) => user.submit("#SBATCH --hold\ntrue")));
  for (const [index, user] of users.entries()) {
    expect(await user.api("GET", "/jobs?scope=all")).toMatchObject({ jobs: [{ id: ids[index] }] });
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
  await expect(page.getByRole("heading", { name: /In the queue/ })).toBeVisible();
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
