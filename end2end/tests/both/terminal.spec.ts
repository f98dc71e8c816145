import { screen, type } from "../../support/pages";
import { expect, goTo, test, WHILE_DOWN } from "../../support/test";

test("the terminal is the user's own login shell, at the size of the page", async ({ home, portal }) => {
  await goTo(home, "Terminal");
  await type(home, "echo $0:$(id -un):$PWD:é");
  await expect(screen(home)).toContainText(new RegExp(`-\\w+:${portal.account.name}:${portal.home}:é`));
  await type(home, "echo wide:$(( $(tput cols) > 120 ))");
  await expect(screen(home)).toContainText("wide:1");

  await type(home, "sh -c 'echo $((6 * 7)) asleep; exec sleep 600'");
  await expect(screen(home)).toContainText("42 asleep");
  await home.keyboard.press("Control+C");
  await type(home, "echo status:$?");
  await expect(screen(home)).toContainText("status:130");
  await home.keyboard.press("Shift+F6");
  await expect(home.getByRole("link", { name: "Terminal" })).toBeFocused();
});

test("a shell outlives its page and the front", async ({ home, portal, expectedErrors }) => {
  expectedErrors.push(...WHILE_DOWN);
  await goTo(home, "Terminal");
  await type(home, "kept=7; echo set:$kept");
  await expect(screen(home)).toContainText("set:7");
  await home.reload();
  await expect(screen(home)).toContainText("set:7");

  await portal.stopFront();
  await expect(home.getByText("Reconnecting")).toBeVisible();
  await portal.restartFront();
  await type(home, "echo still:$kept");
  await expect(screen(home)).toContainText("still:7");
});

test("a shell that ends says so, and another can be started", async ({ home }) => {
  await goTo(home, "Terminal");
  await type(home, "exit");
  await home.getByRole("button", { name: "Start a new one" }).click();
  await type(home, "echo $((6 * 7))!");
  await expect(screen(home)).toContainText("42!");
});
