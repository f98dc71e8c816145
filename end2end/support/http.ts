import { once } from "node:events";
import { readFileSync } from "node:fs";
import * as http from "node:http";
import * as http2 from "node:http2";
import * as https from "node:https";
import { join } from "node:path";
import type { Duplex, Readable } from "node:stream";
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

function reply(status: number, headers: http.IncomingHttpHeaders, body: Buffer, socket?: Duplex): Reply {
  return { status, headers, body, json: () => JSON.parse(body.toString() || "null"), socket };
}

function readAll(stream: Readable, onData: Sending["onData"]): Promise<Buffer> {
  const parts: Buffer[] = [];
  return new Promise((resolve, reject) => {
    stream.on("data", (part) => parts.push(part) && onData?.(part));
    stream.on("end", () => resolve(Buffer.concat(parts))).on("error", reject);
  });
}

const bytesOf = (body: Sending["body"]) =>
  typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body;

/** Over HTTP/1.1, on a connection of its own. */
export function send(address: string, { headers = {}, body, onData, ...sending }: Sending = {}): Promise<Reply> {
  const url = new URL(address);
  const options = { ...connectionTo(url), path: url.pathname + url.search, agent: false, ...sending };
  const request = url.protocol === "https:" && !sending.socketPath ? https.request : http.request;
  return new Promise((resolve, reject) => {
    request({ ...options, headers: { host: url.host, ...headers } })
      .on("response", (got) =>
        readAll(got, onData).then((body) => resolve(reply(got.statusCode ?? 0, got.headers, body)), reject),
      )
      .on("upgrade", (got, socket) =>
        resolve(reply(101, got.headers, Buffer.alloc(0), socket.on("error", () => {}).resume())),
      )
      .on("error", reject)
      .end(bytesOf(body));
  });
}

/** Sends as a browser does: over one HTTP/2 connection that it keeps for each of `origins`, WebSockets apart. */
export function overHttp2(...origins: string[]): typeof send {
  const sessions = new Map<string, http2.ClientHttp2Session>();
  return async (address, sending = {}) => {
    const [url, { method = "GET", headers, body, onData }] = [new URL(address), sending];
    if (!origins.includes(url.origin) || headers?.upgrade) return send(address, sending);
    let session = sessions.get(url.origin);
    if (!session || session.closed || session.destroyed) {
      session = http2.connect(url.origin, connectionTo(url)).on("error", () => {});
      sessions.set(url.origin, session);
    }
    const stream = session.request(
      { ":method": method, ":path": url.pathname + url.search, ...headers },
      { endStream: !body },
    );
    if (body) stream.end(bytesOf(body) as Buffer | string);
    const [[got], bytes] = await Promise.all([once(stream, "response"), readAll(stream, onData)]);
    return reply(got[":status"], got, bytes);
  };
}
