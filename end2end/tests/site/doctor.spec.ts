import * as fs from "node:fs";
import { expect, test } from "../../support/site-test";
import type { Settings } from "../../support/site";

test("the doctor finds each fault, and says how to mend it", async ({ site }) => {
  await site.start({ apps_url: `https://*.apps.lab.test:${site.port}` });
  const diagnosis = (changes: Settings, ...args: string[]) => {
    const saved = { ...site.settings };
    Object.assign(site.settings, changes);
    const file = site.write("trial.toml", fs.readFileSync(site.configure()));
    for (const key of Object.keys(changes)) site.settings[key] = saved[key];
    site.configure();
    return site.portico("doctor", "--config", file, ...args);
  };
  const well = diagnosis({}, "--user", "ada");
  expect(well.status, well.said).toBe(0);
  for (const line of [
    /^ok +Slurm, for ada: the cluster lab has 4 nodes/m,
    /^ok +Modules: Lmod lists \d+/m,
    /^ok +JupyterLab: it is in the module Python/m,
    /^ok +Apps: /m,
  ])
    expect(well.said).toMatch(line);

  const wrongSecret = site.write("wrong", "wrong", 0o600);
  fs.chownSync(wrongSecret, site.front.uid, 0);
  const faults: [Settings, RegExp, ...string[]][] = [
    [{ admin_grup: "x" }, /FAIL +Configuration: .*line \d+: unknown key `admin_grup`. Did you mean `admin_group`\?/],
    [{ admin_group: "no-such" }, /FAIL +Administrators: there is no group no-such\n +Make it/],
    [
      { oidc: { ...site.oidc, client_secret_file: wrongSecret } },
      /FAIL +Sign-in: the provider refuses the client\n +Compare/,
    ],
    [{ oidc: { ...site.oidc, client_secret_file: site.write("open", "x") } }, /FAIL +Sign-in: .*chmod o-r/],
    [{ oidc: { ...site.oidc, issuer: `${site.oidc.issuer}/` } }, /FAIL +Sign-in: .*issuer.*\n.*to the letter/],
    [{ launcher: `${site.folder}/none.sock` }, /FAIL +Launcher: .*No such file.*\n +Start it/],
    [
      { apps_url: "https://apps.lab.test:9" },
      /FAIL +Apps: https:\/\/apps.lab.test:9: .*refused.*\n +Its port must be open/,
    ],
    [{}, /FAIL +Launcher: it refuses daemon: it is a system account\n.*min_uid/, "--user", "daemon"],
  ];
  for (const [changes, finding, ...args] of faults)
    expect(diagnosis(changes, ...args)).toEqual({ status: 1, said: expect.stringMatching(finding) });
  expect(diagnosis({}, "--user", "dee").said).toMatch(
    /note +JupyterLab on a GPU: .*\n +See the account's associations/,
  );
});

test("the doctor notices a proxy that drops WebSockets or the port", async ({ site }) => {
  await site.startBehindNginx({}, (example) => example.replace(/proxy_set_header Upgrade.*/, ""));
  expect(site.portico("doctor", "--config", site.configure()).said).toMatch(
    /FAIL +Portal: WebSockets do not get through/,
  );
  const file = `${site.folder}/nginx.conf`;
  fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace("$http_host", "$host"));
  site.children.proxy.kill("SIGHUP");
  await expect
    .poll(() => site.portico("doctor", "--config", site.configure()).said)
    .toMatch(/FAIL +Apps: .*must pass the Host header with its port/);
});
