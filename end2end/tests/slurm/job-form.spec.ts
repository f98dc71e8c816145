import { runAs, until } from "../../support/machine";
import type { Job } from "../../support/api";
import { expect, test } from "../../support/test";

test("the form shows limits, names the one that is broken, and fixes it in a click", async ({ home }) => {
  await home.getByRole("link", { name: "New job" }).click();
  await home.getByLabel("Partition").selectOption("gpu");
  await home.getByLabel("GPU model").selectOption("RTX A4000");
  await expect(home.getByLabel("GPUs")).toHaveAccessibleDescription("Up to 1");
  await home.getByLabel("GPUs").clear();
  await home.getByLabel("GPUs").fill("2");
  await expect(home.getByRole("alert")).toContainText(
    "QoS default allows 1 GPU per job, so this job would wait for ever.",
  );
  await expect(home.getByRole("button", { name: "Submit", exact: true })).toBeDisabled();

  await home.getByRole("button", { name: "Use QoS medium" }).click();
  await expect(home.getByLabel("QoS")).toHaveValue("medium");
  await expect(home.getByLabel("GPUs")).toHaveAccessibleDescription("Up to 2");
  await expect(home.getByLabel("Script")).toHaveValue(/--gres=gpu:rtxa4000:2/);
  await home.getByRole("button", { name: "Submit", exact: true }).click();
  await expect(home.getByRole("log")).toHaveText("Hello from g1");
  await expect(home.getByRole("region", { name: "Details" })).toContainText("2 × RTX A4000");
});

test("a refused job can be submitted anyway, and then says that it will not start", async ({ home }) => {
  await home.getByRole("link", { name: "New job" }).click();
  await home.getByLabel("CPUs").fill("5");
  await home.getByRole("button", { name: "Submit anyway" }).click();
  await expect(home.getByRole("alert")).toHaveText("It will not start unless it is changed (QOSMaxCpuPerJobLimit).");
});
