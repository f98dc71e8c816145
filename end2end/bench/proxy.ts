// S2: small requests a second to an app, beside JupyterHub's proxy in front of the same server.

import { execFile, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { promisify } from "node:util";
import { send } from "../support/http";
import { ROOT, until } from "../support/machine";
import { alternate, type Bench } from "./measure";

const [BACKEND_PORT, CHP_PORT] = [18_890, 18_891];

/** Jupyter would be the bottleneck, so the session runs nginx under Jupyter's name, with the same 1 KiB for both proxies. */
function nginxAsApp(body: string): string {
  return `#!/bin/bash
cd "$PORTICO_RUNTIME_DIR"
cat >nginx.conf <<EOF
daemon off; master_process off; pid pid; events {}
http {
  access_log off; keepalive_requests 100000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {
    listen unix:$PORTICO_SOCKET; listen ${BACKEND_PORT};
    location /api/status { if (\\$http_authorization != "token $(<"$PORTICO_SECRET_FILE")") { return 403; } return 200; }
    location / { default_type text/plain; return 200 ${body}; }
  }
}
EOF
exec /usr/sbin/nginx -e stderr -p . -c nginx.conf
`;
}

async function requestsPerSecond(address: string, cookie: string, body: string): Promise<number> {
  if ((await send(address, { headers: { cookie } })).body.toString() !== body)
    throw new Error(`${address} is not the app`);
  const { host, port } = new URL(address);
  const headers = ["-H", `Host: ${host}`, "-H", `Cookie: ${cookie}`];
  const { stdout } = await promisify(execFile)("wrk", ["-t1", "-c32", "-d4s", ...headers, `http://127.0.0.1:${port}/`]);
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(stdout);
  return Number(stdout.match(/Requests\/sec:\s+(\S+)/)?.[1]);
}

export const proxy: Bench = async (portal, page) => {
  const body = randomBytes(512).toString("hex");
  portal.write("bin/jupyter-lab", nginxAsApp(body), 0o755);
  portal.write(".profile", "unset LMOD_DIR\nPATH=$HOME/bin:$PATH\n");
  const session = await (await portal.start()).launch("cpu");
  if (session.state !== "ready") throw new Error(session.reason);
  await page.goto(portal.link);
  await page.goto(session.url);
  const cookie = (await page.context().cookies(session.url)).map(({ name, value }) => `${name}=${value}`).join("; ");

  const options = ["--ip=127.0.0.1", `--port=${CHP_PORT}`, "--api-ip=127.0.0.1", "--log-level=error"];
  const program = join(ROOT, "end2end/node_modules/.bin/configurable-http-proxy");
  const chp = spawn(program, [...options, `--default-target=http://${session.node}:${BACKEND_PORT}`], {
    env: { ...process.env, CONFIGPROXY_AUTH_TOKEN: randomBytes(16).toString("hex") },
    stdio: "ignore",
  });
  try {
    const peer = `http://localhost:${CHP_PORT}/`;
    await until("configurable-http-proxy", () => send(peer).catch(() => false));
    const [ours, theirs] = await alternate(
      5,
      ...[session.url, peer].map((url) => () => requestsPerSecond(url, cookie, body)),
    );
    const rate = (value: number) => `${Math.round(value).toLocaleString("en")} a second`;
    const row = {
      name: "S2 requests to an app",
      ours: rate(ours),
      yardstick: `configurable-http-proxy: ${rate(theirs)}`,
    };
    return [{ ...row, comparison: `${(ours / theirs).toFixed(2)} ×`, target: "≥ 2 ×", met: ours >= 2 * theirs }];
  } finally {
    chp.kill();
  }
};
