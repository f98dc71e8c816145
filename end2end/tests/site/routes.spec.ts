import { readFileSync } from "node:fs";
import { join } from "node:path";
import { send, UPGRADE } from "../../support/http";
import { account, unique } from "../../support/machine";
import { expect, test } from "../../support/site-test";
import { Visitor } from "../../support/visitor";

const TABLE = readFileSync(join(import.meta.dirname, "routes.txt"), "utf8")
  .split("\n")
  .filter((line) => /^\w/.test(line))
  .map((line) => line.split(/\s+/));

// Where two statuses are listed, the first is for apps on one origin, and the second for an origin each.
for (const [form, apps] of ["on a second port", "each on its own host"].entries()) {
  test(`every route, socket and app refuses whom it should, with apps ${apps}`, async ({ site, expectedErrors }) => {
    expectedErrors.push(/the state is not ours/);
    await site.start({ apps_url: form ? `https://*.apps.lab.test:${site.port}` : undefined });
    const [ada, bo, secret] = [await site.signIn("ada"), await site.signIn("bo"), unique("secret")];
    const file = `${account("ada").home}/site-test`;
    await ada.send(`/files/content?path=${file}`, { method: "PUT", body: secret });
    const job = await ada.submit(`#SBATCH -q medium -o ${file} --open-mode=append\nsleep 600 # ${secret}`);
    const [session, bosSession] = await Promise.all([ada.launch("cpu"), bo.launch("cpu")]);
    const terminal = await ada.api<{ id: string }>("POST", "/terminals");
    const readOnly = await ada.withToken(true);
    await ada.jobWhen(job, "running");
    for (const [owner, { url }] of [
      [ada, session],
      [bo, bosSession],
    ] as const)
      expect((await owner.go(`${url}api/contents`)).reply.status).toBe(200);
    bo.cookies.set(new URL(session.url).hostname, bo.cookies.get(new URL(bosSession.url).hostname)!);

    const document = (await send(`${site.url}/api/openapi.json`)).json<{ paths: Record<string, object> }>();
    const described = Object.entries(document.paths).flatMap(([path, all]) =>
      Object.keys(all).map((method) => `${method.toUpperCase()} ${path}`),
    );
    expect(TABLE.map(([method, path]) => `${method.replace("SOCKET", "GET")} ${path}`)).toEqual(
      expect.arrayContaining(described),
    );

    const asset = (await ada.go(site.url)).reply.body.toString().match(/\/assets\/\w+\/portico.css/)?.[0] ?? "";
    const ids = {
      jobs: job,
      apps: session.id,
      sessions: session.id,
      terminals: terminal.id,
      tokens: readOnly.tokenId,
      users: "ada",
    };
    const addressOf = (path: string) => {
      const filled = path
        .replace(/(\w+)\/\{id\}/, (_, kind: keyof typeof ids) => `${kind}/${ids[kind]}`)
        .replace("/assets/{build}/{name}", asset)
        .replace("{*rest}", "v2/me");
      return `${filled.startsWith("app:") ? session.url + filled.slice(4) : site.url + filled}?path=${file}&session=${session.id}&mark=0&text=secret${path.includes("/jobs") ? "" : "&to=/"}`;
    };
    // Whichever origin is asked, the other one is the nearest foreign one.
    const foreign = (address: string) => new URL(address.startsWith(session.url) ? site.url : session.url).origin;
    const callers = { nobody: new Visitor(site.url), other: bo, "read-only": readOnly, foreign: ada };

    for (const [method, path, ...statuses] of TABLE) {
      const address = addressOf(path);
      for (const [column, [name, caller]] of Object.entries(callers).entries()) {
        const headers = { ...(method === "SOCKET" && UPGRADE), ...(caller === ada && { origin: foreign(address) }) };
        const ofJob = { id: job, ids: [job], action: "cancel", time_limit: 60, offer: "Retry" };
        const body =
          method === "POST" ? { script: "#!/bin/sh\ntrue\n", workdir: account("ada").home, ...ofJob } : undefined;
        const reply = await caller.send(address, { method: method.replace("SOCKET", "GET"), headers, body });
        reply.socket?.destroy();
        const wanted = statuses[column].split("|");
        expect.soft(String(reply.status), `${method} ${path} as ${name}`).toBe(wanted[form] ?? wanted[0]);
        expect.soft(reply.body.toString(), `${method} ${path} as ${name}`).not.toContain(secret);
        expect.soft(reply.headers.location ?? "", `${method} ${path} as ${name}`).not.toContain("ticket=");
      }
    }

    expect((await ada.send(`/files/content?path=${file}`)).body.toString()).toContain(secret);
    expect(await ada.api("GET", `/jobs/${job}`)).toMatchObject({ state: "running" });
    expect(await ada.api("GET", "/terminals")).toEqual({ terminals: [terminal] });
    expect(await ada.status(`${session.url}api/contents`)).toBe(200);
    expect(await readOnly.status("/me")).toBe(200);
  });
}
