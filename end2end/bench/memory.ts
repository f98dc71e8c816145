// U1: the memory that each further user costs a site, beside that of an idle ssh login.

import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync, readlinkSync } from "node:fs";
import { setTimeout } from "node:timers/promises";
import { UPGRADE } from "../support/http";
import { account, LAB_DIR, processes, run, SYSTEM_PATH } from "../support/machine";
import type { Visitor } from "../support/visitor";
import { crowd, MIB, memoryOf, openHome } from "./crowd";
import { alternate, median, type SiteBench } from "./measure";

const [USERS, LOGINS] = [12, 10];
/** Memory is given back every 5 s, and threads for file calls end after 10. */
const SETTLE_MS = 16_000;

async function sshLogin(): Promise<number> {
  const network = readlinkSync(`/proc/${readFileSync(`${LAB_DIR}/run/sshd-login.pid`, "utf8").split(" ")[0]}/ns/net`);
  const isOnHost = ({ pid }: { pid: number }) => {
    try {
      return readlinkSync(`/proc/${pid}/ns/net`) === network;
    } catch {
      return false;
    }
  };
  const { uid, gid } = account("ada");
  const logIn = async () => {
    const client = spawn("ssh", ["-tt", "login"], { uid, gid, cwd: "/", env: { PATH: SYSTEM_PATH } });
    await once(client.stdout, "data");
    return client;
  };
  const clients = [await logIn()];
  const before = memoryOf(processes().filter(isOnHost));
  while (clients.length <= LOGINS) clients.push(await logIn());
  const after = memoryOf(processes().filter(isOnHost));
  for (const client of clients) client.kill();
  return (after - before) / LOGINS;
}

async function workHard(visitor: Visitor, folder: string): Promise<void> {
  for (const sort of ["name", "modified"]) await visitor.api("GET", `/files?path=${folder}&sort=${sort}&limit=10000`);
  const file = "/files/content?path=~/site-test";
  await visitor.send(file, { method: "PUT", body: randomBytes(128 * MIB) });
  if ((await visitor.send(file)).body.length !== 128 * MIB) throw new Error("The file did not come back");
  await visitor.send("/files?path=~/site-test", { method: "DELETE" });

  const { id } = await visitor.api<{ id: string }>("POST", "/terminals");
  const { socket } = await visitor.send(`/terminals/${id}/stream`, { headers: UPGRADE });
  const line = Buffer.from("seq 2000000; echo $((6 * 7))-and-done\n");
  // A binary frame, with a mask of zeros.
  socket?.write(Buffer.concat([Buffer.from([0x82, 0x80 | line.length, 0, 0, 0, 0]), line]));
  let tail = "";
  await new Promise((done) =>
    socket?.on("data", (text) => (tail = tail.slice(-40) + text).includes("42-and-done") && done(true)),
  );
}

export const memory: SiteBench = async (site) => {
  const folder = `${site.folder}/many`;
  run(
    "sh",
    "-c",
    `mkdir ${folder} && cd ${folder} && seq -f 'sample-%.0f-${randomBytes(4).toString("hex")}.dat' 100000 | xargs touch`,
  );
  await site.start();
  const settled = async () => {
    await setTimeout(SETTLE_MS);
    return memoryOf(site.processes());
  };
  const heavy: number[] = [];
  const round = async () => {
    await site.stop("front");
    await site.endWorkers();
    await site.startFront();
    const [first, ...others] = crowd(USERS + 1);
    await openHome(site, first);
    const [base, visitors] = [await settled(), [] as Visitor[]];
    for (const user of others) visitors.push(await openHome(site, user));
    const light = await settled();
    for (const visitor of visitors) await workHard(visitor, folder);
    heavy.push(((await settled()) - base) / USERS);
    return (light - base) / USERS;
  };

  const [light, ssh] = await alternate(3, round, sshLogin);
  const row = (name: string, bytes: number, most: number) => ({
    name,
    ours: `${(bytes / MIB).toFixed(2)} MiB`,
    yardstick: `an idle ssh login: ${(ssh / MIB).toFixed(2)} MiB`,
    comparison: `${(bytes / ssh).toFixed(2)} ×`,
    target: `≤ ${most} MiB`,
    met: bytes <= most * MIB,
  });
  return [row("U1 each further user", light, 4), row("U1 after heavy use", median(heavy), 12)];
};
