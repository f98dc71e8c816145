import { readFileSync, rmSync } from "node:fs";
import type { Job } from "../../support/api";
import { run, runAs, unique, until } from "../../support/machine";
import { button, field } from "../../support/pages";
import type { Portal } from "../../support/portal";
import { fieldOf, withFaults } from "../../support/slurm";
import { expect, test } from "../../support/test";

const TIMED_OUT =
  "echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2; exit 1";
const named = (name: string) => run("squeue", "-ah", "-t", "all", "-n", name, "-o", "%i").split("\n").filter(Boolean);
const output = async (portal: Portal, id: string) => (await portal.send(`/jobs/${id}/output`)).body.toString();

test("when sbatch's answer is lost, the job is found, with the user's own comment as it was", async ({ unstarted }) => {
  const portal = await withFaults(unstarted, { sbatch: `/usr/bin/sbatch "$@" >/dev/null; ${TIMED_OUT}` });
  portal.write("fault", "");
  expect(await portal.launch("cpu")).toMatchObject({ state: "ready" });
  for (const comment of ["", "--comment='mode=fast; mine'"]) {
    const name = unique("once");
    await portal.submit(`#SBATCH -H -J other ${comment}`);
    const id = await portal.submit(`#SBATCH -H -J ${name} ${comment}`);
    expect(named(name)).toEqual([id]);
    expect(fieldOf(id, "Comment")).toMatch(comment ? /^mode=fast; mine$/ : /^portico-\w+$/);
  }
});

test("a job that arrives late is not sent again, by a new worker or with another key", async ({ unstarted }) => {
  const late = `cat >${unstarted.home}/sent; echo "$1" >${unstarted.home}/tag; ${TIMED_OUT}`;
  const [portal, name] = [await withFaults(unstarted, { sbatch: late }), unique("late")];
  const send = (key: string) =>
    portal.send("/jobs", {
      method: "POST",
      headers: { "idempotency-key": key },
      body: { script: `#!/bin/sh\n#SBATCH -H -J ${name}\n` },
    });
  const fault = portal.write("fault", "");
  expect((await send("first")).json()).toMatchObject({ code: "outcome_unknown" });
  rmSync(fault);
  await portal.killWorker();
  expect((await send("second")).json()).toMatchObject({ code: "outcome_unknown", detail: /may yet be queued/ });

  const tag = readFileSync(`${portal.home}/tag`, "utf8").trim();
  await runAs("ada", ["sbatch", `--chdir=${portal.home}`, tag, `${portal.home}/sent`]);
  const { id } = (await send("first")).json<Job>();
  await portal.killWorker();
  expect((await send("first")).json()).toMatchObject({ id });
  expect(named(name)).toEqual([id]);
});

test("a double click on Submit queues one job", async ({ home }) => {
  const name = unique("click");
  await home.getByRole("link", { name: "New job" }).click();
  await field(home, "Name").fill(name);
  await button(home, "Submit").evaluate((submit: HTMLElement) => [submit.click(), submit.click()]);
  await expect(home.getByRole("log")).toContainText("Hello from");
  expect(named(name)).toHaveLength(1);
});

test("a site's banner around sbatch's answer is shown, and the id is still read", async ({ unstarted, page }) => {
  const banner = `echo 'Welcome, 3 nodes are down'; /usr/bin/sbatch "$@"; echo 'sbatch: Your quota is at 91%' >&2; exit`;
  const portal = await withFaults(unstarted, { sbatch: banner });
  portal.write("fault", "");
  await page.goto(portal.link);
  await page.getByRole("link", { name: "New job" }).click();
  await button(page, "Submit").click();
  await expect(page.getByRole("log")).toContainText("Hello from");
  await expect(page.getByLabel("Messages")).toContainText(/Your quota is at 91%.*Welcome, 3 nodes are down/s);
});

for (const user of ["ada", "bo", "cy", "dee"]) {
  test.describe(() => {
    test.use({ user });
    test(`${user}'s job has the environment of a login, and modules and srun work in it`, async ({ unstarted }) => {
      // dee, who has zsh, is otherwise the lab's user whom Slurm does not know.
      const membership = (verb: string) => user === "dee" && run("sacctmgr", "-i", verb, "user", "dee", "account=base");
      membership("add");
      try {
        Object.assign(unstarted.environment, { OF_THE_PORTAL: "1", SBATCH_PARTITION: "gpu" });
        const portal = await unstarted.start();
        const submit = () => portal.submit("module load CUDA\nsrun printenv").catch(() => false as const);
        const { id } = await portal.jobWhen(await until("Slurm to know the user", submit), "completed");
        const variables = await output(portal, id);
        expect(variables).toMatch(/^CUDA_HOME=.*cuda-12\.4$/m);
        expect(variables).toMatch(/^SLURM_JOB_PARTITION=compute$/m);
        expect(variables).not.toMatch(/^(OF_THE_PORTAL|PORTICO|SLURM_TIME_FORMAT|SLURM_BITSTR_LEN|LC_ALL|TZ)/m);
      } finally {
        await until("the membership to end", () => {
          try {
            return membership("delete") || true;
          } catch {
            // Accounting has yet to hear that the job is over.
            return false;
          }
        });
      }
    });
  });
}

test("a name, a comment and a folder with separators and broken UTF-8 in them are one right row", async ({
  portal,
}) => {
  const forged = "x|1|ada|COMPLETED\n999999|y";
  const shell = `d=${portal.home}/$(printf 'a|\\n\\377'); mkdir "$d"; cd "$d"; sbatch --parsable -J "$0$(printf '\\377')" --comment="$0" --wrap=true`;
  const id = (await runAs("ada", ["sh", "-c", shell, forged])).stdout.trim();
  await portal.jobWhen(id, "completed");
  const expected = {
    id,
    name: `${forged}\ufffd`,
    user: "ada",
    comment: forged,
    workdir: `bytes:${portal.home}/a|%0A%FF`,
  };
  for (const scope of ["mine", "history"]) {
    const list = () => portal.api<{ jobs: Job[] }>("GET", `/jobs?scope=${scope}&search=999999`);
    await expect
      .poll(async () => (await list()).jobs.filter((job) => job.id === id || job.id === "999999"))
      .toMatchObject([expected]);
  }
});

test("a job is submitted with a home that takes no more files", async ({ unstarted, expectedErrors }) => {
  expectedErrors.push(/no note was kept/);
  unstarted.write(".local/share/portico", "");
  const portal = await unstarted.start();
  const sending = {
    method: "POST",
    headers: { "idempotency-key": "full" },
    body: { script: "#!/bin/sh\n#SBATCH -H\n" },
  };
  const [first, second] = [await portal.send("/jobs", sending), await portal.send("/jobs", sending)];
  expect([first.status, second.json()]).toEqual([201, first.json()]);
});
