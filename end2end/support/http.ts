import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { join } from "node:path";
import type { Duplex } from "node:stream";
import { createSecureContext, type SecureContext } from "node:tls";
import { LAB_DIR } from "./machine";

export const LAB_CA = join(LAB_DIR, "etc/tls/ca.pem");
export const UPGRADE = {
  connection: "upgrade",
  upgrade: "websocket",
  "sec-websocket-version": "13",
  "sec-websocket-key": Buffer.alloc(16).toString("base64"),
};

export interface Reply {
  status: number;
  headers: http.IncomingHttpHeaders;
  body: Buffer;
  json: <T>() => T;
  /** After an upgrade. */
  socket?: Duplex;
}

export interface Sending {
  method?: string;
  headers?: Record<string, string | string[]>;
  body?: Buffer | string | object;
  /** Without one, each request has a connection of its own. */
  agent?: http.Agent;
  socketPath?: string;
  /** Sees each part of the body as it arrives. */
  onData?: (part: Buffer) => void;
}

let trust: SecureContext | undefined;

/** Node resolves no wildcard names, so those go to the right machine with their own `Host`. */
export function connectionTo(url: URL) {
  const host = url.hostname.endsWith("localhost") ? "127.0.0.1" : url.hostname.replace(/.*\.apps\./, "apps.");
  if (url.protocol === "http:") return { host, port: Number(url.port) };
  trust ??= createSecureContext({ ca: readFileSync(LAB_CA) });
  return { host, port: Number(url.port), servername: url.hostname, secureContext: trust };
}

export function send(address: string, { headers = {}, body, onData, ...sending }: Sending = {}): Promise<Reply> {
  const url = new URL(address);
  const options = { ...connectionTo(url), path: url.pathname + url.search, agent: false, ...sending };
  const request = url.protocol === "https:" && !sending.socketPath ? https.request : http.request;
  return new Promise((resolve, reject) => {
    const give = ({ statusCode = 0, headers }: http.IncomingMessage, body: Buffer, socket?: Duplex) =>
      resolve({ status: statusCode, headers, body, json: () => JSON.parse(body.toString()), socket });
    request({ ...options, headers: { host: url.host, ...headers } })
      .on("response", (response) =>
        response
          .map((part) => (onData?.(part), part))
          .toArray()
          .then((parts) => give(response, Buffer.concat(parts)), reject),
      )
      .on("upgrade", (response, socket) => give(response, Buffer.alloc(0), socket.on("error", () => {}).resume()))
      .on("error", reject)
      .end(typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  });
}
