import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { send } from "../../support/http";
import { expect, goTo, test } from "../../support/test";

test("the link works once, and running Portico again gives another", async ({ home, portal, browser }) => {
  await expect(home).toHaveURL(`${portal.url}/`);
  const other = await browser.newPage();
  await other.goto(portal.link);
  await expect(other.getByText("This link was used or has expired.")).toBeVisible();

  const again = portal.run("--no-browser");
  expect(again).toContain("already running");
  await other.goto(again.match(/http:\S+/)![0].replace("localhost", "127.0.0.1"));
  await expect(other.getByRole("heading", { name: "Home" })).toBeVisible();
  await other.close();
});

test("a taken port is not an error", async ({ unstarted }) => {
  const squatter = createServer().listen(0, "127.0.0.1");
  await once(squatter, "listening");
  const { port } = squatter.address() as AddressInfo;
  unstarted.options[1] = `127.0.0.1:${port}`;
  const portal = await unstarted.start();
  squatter.close();
  expect(portal.stdout).toContain(`Port ${port} is taken`);
  expect((await send(`${portal.url}/healthz`)).status).toBe(200);
});

test("signing out closes terminals' sockets and apps", async ({ home, portal, context, expectedErrors }) => {
  expectedErrors.push(/status of 401/);
  const session = await portal.launch("cpu");
  const app = await context.newPage();
  expect((await app.goto(`${session.url}api/status`))?.status()).toBe(200);
  const terminal = await context.newPage();
  await terminal.goto(portal.url);
  await goTo(terminal, "Terminal");
  await expect(terminal.getByText("Connected", { exact: true })).toBeVisible();
  const cookie = (await context.cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");

  await home.getByRole("button", { name: "Sign out" }).click();
  await expect(home.getByRole("heading", { name: "You have signed out" })).toBeVisible();
  await expect(terminal.getByText("You are signed out.")).toBeVisible();
  await expect(terminal.getByText("Closed", { exact: true })).toBeVisible();
  for (const url of [`${portal.url}/api/v1/me`, `${session.url}api/status`]) {
    expect((await send(url, { headers: { cookie } })).status).toBe(401);
  }
});

test("an app's ticket works once, in the browser that asked, and its pass only there", async ({ home, portal }) => {
  const { url } = await portal.launch("cpu");
  const [signIn] = await home.context().cookies(portal.url);
  const navigate = (address: string, cookie = "") => send(address, { headers: { accept: "text/html", cookie } });
  const cookieOf = ({ headers }: { headers: { "set-cookie"?: string[] } }) => headers["set-cookie"]![0].split(";")[0];
  const ask = async () => {
    const marked = await navigate(`${url}lab`);
    const ticket = await navigate(marked.headers.location!, `${signIn.name}=${signIn.value}`);
    return { mark: cookieOf(marked), ticket: ticket.headers.location! };
  };

  const [lured, own] = [await ask(), await ask()];
  expect((await navigate(lured.ticket, own.mark)).status).toBe(403);
  const entered = await navigate(own.ticket, own.mark);
  expect(entered.headers.location).toBe(`${url}lab`);
  expect((await navigate(own.ticket, own.mark)).status).toBe(403);

  const cookie = cookieOf(entered);
  const post = (origin: string) => send(`${url}api/terminals`, { method: "POST", headers: { cookie, origin } });
  expect((await post(new URL(url).origin)).status).toBe(200);
  expect((await post(portal.url)).status).toBe(403);
  for (const elsewhere of [url.replace(/\/\/\w+/, "//abc"), `${portal.url}/api/v1/me`]) {
    expect((await send(elsewhere, { headers: { cookie } })).status).toBe(401);
  }
});
