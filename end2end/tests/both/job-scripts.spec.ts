import { readFileSync } from "node:fs";
import { button, field } from "../../support/pages";
import { confirm, expect, test } from "../../support/test";

test("a script from Windows is opened as a clean copy, and the earlier draft can be had back", async ({
  home,
  portal,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 400/);
  const saved = "\ufeff#!/bin/sh \r\n#SBATCH\t-J 'café run'  \r\n#SBATCH --x-site=1\r\npwd\r\n";
  const path = portal.write("project/run.sh", saved);
  portal.write("project/latin.sh", Buffer.from("#!/bin/sh\n# café\n", "latin1"));
  await home.getByRole("link", { name: "New job" }).click();
  await field(home, "Name").fill("unsaved");
  await button(home, "Open a script").click();
  await button(home, "project").click();
  await button(home, "latin.sh").click();
  await expect(home.getByRole("alert")).toContainText("latin.sh is not UTF-8, from line 2.");
  await button(home, "run.sh").click();

  await expect(field(home, "Name")).toHaveValue("café run");
  await expect(field(home, "Folder")).toHaveValue("~/project");
  await expect(home.getByText("Windows line ends or a byte-order mark were removed.")).toBeVisible();
  await field(home, "Time limit").fill("5m");
  await expect(field(home, "Script")).toHaveValue(
    "#!/bin/sh \n#SBATCH\t-J 'café run'  \n#SBATCH --time=00:05:00\n#SBATCH --x-site=1\npwd\n",
  );
  expect(readFileSync(path, "utf8")).toBe(saved);
  await home.reload();
  await button(home, "Bring it back").click();
  await expect(field(home, "Name")).toHaveValue("unsaved");
  await button(home, "Bring it back").click();
  await expect(field(home, "Time limit")).toHaveValue("5 minutes");
});

test("each classic slip is pointed out and mended in a click", async ({ home, portal }) => {
  await home.getByRole("link", { name: "New job" }).click();
  await field(home, "Script").fill("#SBATCH –job-name=“a b”\n#SBATCH -o ~/$USER.log\ndate\n#SBATCH -t 5\n");
  for (const [slip, fix] of [
    ["The first line must name the interpreter", "Add #!/bin/bash -l"],
    ["Line 2: it has a typographic dash", "Use plain characters"],
    ["Line 3: sbatch does not expand ~", "Spell it out"],
    ["Line 5: sbatch ignores this directive", "Make it count"],
  ]) {
    await expect(home.getByText(slip)).toBeVisible();
    await button(home, fix).click();
  }
  await expect(field(home, "Script")).toHaveValue(
    `#!/bin/bash -l\n#SBATCH --job-name="a b"\n#SBATCH --output=${portal.home}/%u.log\n#SBATCH -t 5\ndate\n`,
  );
});

test("a pasted command line becomes a job, and an interactive one says that it is not one", async ({
  home,
  portal,
}) => {
  portal.write("greet.sh", '#!/bin/sh\n#SBATCH -t 9\necho "hello $1"\n');
  await home.getByRole("link", { name: "New job" }).click();
  await field(home, "Script").fill("srun -t 30 --pty bash");
  await button(home, "Make it a job").click();
  await expect(home.getByText("That line asks for an interactive shell")).toBeVisible();

  await button(home, "Open a script").click();
  await home.getByLabel("Or paste").fill("$ sbatch -J pasted \\\n  --time=2 greet.sh 'wide world'");
  await button(home, "Use it").click();
  await expect(field(home, "Time limit")).toHaveValue("2 minutes");
  await button(home, "Submit").click();
  await expect(home.getByRole("log")).toHaveText("hello wide world");
});

test("a template of my own is saved, replaced only if I agree, used and deleted", async ({
  home,
  portal,
  expectedErrors,
}) => {
  expectedErrors.push(/status of 409/);
  await portal.api("POST", "/templates", { name: "Mine <b>", script: "#!/bin/sh\n# The old one.\n" });
  await home.getByRole("link", { name: "New job" }).click();
  await field(home, "Script").fill("#!/bin/sh\n# The new one.\n#SBATCH -J kept\n");
  await button(home, "Templates").click();
  await field(home, "Save this script as").fill("Mine <b>");
  await button(home, "Save").click();
  await confirm(home, "Replace the template Mine <b>?", "Replace");
  await expect(button(home, "Mine <b> The new one.")).toBeVisible();
  await home.getByRole("button", { name: /^Serial / }).click();
  await expect(field(home, "Name")).toHaveValue("serial");

  await button(home, "Templates").click();
  await button(home, "Mine <b> The new one.").click();
  await expect(field(home, "Name")).toHaveValue("kept");
  await button(home, "Templates").click();
  await button(home, "Delete Mine <b>").click();
  await confirm(home, "Delete the template", "Delete");
  await expect(home.getByRole("list", { name: "Yours" })).toBeHidden();
  expect((await portal.send("/templates", { method: "POST", body: { name: "../x", script: "" } })).status).toBe(400);
});
