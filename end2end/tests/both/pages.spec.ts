import { expectAccessible } from "../../support/pages";
import { expect, goTo, test, WHILE_DOWN } from "../../support/test";

test("Home says what runs jobs, and the cluster page what is free", async ({ home, backEnd }) => {
  await expect(home.getByText(backEnd === "slurm" ? "Jobs go to Slurm" : "Jobs run on this machine")).toBeVisible();
  await goTo(home, "Cluster");
  await expect(home.getByRole("region", { name: "CPUs free" })).toContainText(/\d+ of \d+/);
  await expect(home.getByRole("rowheader")).toHaveCount(backEnd === "slurm" ? 4 : 1);
});

test("every page is accessible in both themes, and fits a phone", async ({ home, portal }) => {
  const job = await portal.submit("#SBATCH -J a-job-with-a-rather-long-name-indeed\necho hello; exit 1");
  const session = await portal.launch("cpu");
  portal.write("a-file-with-a-name-that-is-much-too-long-for-a-phone.txt", "text ".repeat(100));
  const paths = ["/", "/files", "/files/view?path=~/.hushlogin", "/jobs", "/jobs/new", `/jobs/${job}`];
  for (const path of [...paths, "/apps", `/apps/${session.id}/log`, "/terminal", "/cluster", "/settings"]) {
    await expectAccessible(home, portal.url + path);
  }
});

test("pages come alive, move between each other without loading, and ask no other host", async ({ home, portal }) => {
  const requests: string[] = [];
  await home.goto(`${portal.url}/jobs/new`);
  await expect(home.getByLabel("Script")).toBeEnabled();
  home.on("request", (request) => requests.push(`${request.resourceType()} ${new URL(request.url()).origin}`));
  for (const name of ["Files", "Jobs", "Apps", "Terminal", "Cluster", "Home"]) {
    await goTo(home, name);
    await expect(home).toHaveTitle(new RegExp(`${name} · Portico`));
    await expect(
      home.getByRole("navigation", { name: "Pages of Portico" }).getByRole("link", { name }),
    ).toHaveAttribute("aria-current", "page");
  }
  expect(requests.filter((request) => request.startsWith("document") || !request.endsWith(portal.url))).toEqual([]);
});

test("a page says when Portico is away, and catches up", async ({ home, portal, expectedErrors }) => {
  expectedErrors.push(...WHILE_DOWN);
  await goTo(home, "Files");
  await expect(home.getByLabel("Upload", { exact: true })).toBeEnabled();
  await portal.stopFront();
  await expect(home.getByText("Portico is not answering.")).toBeVisible();
  portal.write("meanwhile.txt", "");
  await portal.restartFront();
  await expect(home.getByRole("link", { name: "meanwhile.txt", exact: true })).toBeVisible();
  await expect(home.getByText("Portico is not answering.")).toBeHidden();
});

test("an address that leads nowhere says so", async ({ home, portal, expectedErrors }) => {
  expectedErrors.push(/status of 404/);
  const sentences = {
    "/nowhere": "There is no page at this address.",
    "/jobs/4000000": "There is no job 4000000.",
    "/jobs/x": "“x” is not a job id.",
    "/apps/abc": "You have no session abc.",
    "/files?path=/nowhere": "/nowhere: it does not exist.",
    "/files?path=relative": "is not a full path.",
  };
  for (const [path, sentence] of Object.entries(sentences)) {
    const awake = home.waitForEvent("websocket");
    await home.goto(portal.url + path);
    await awake;
    await expect(home.getByText(sentence)).toBeVisible();
  }
});
