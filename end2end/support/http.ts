import { type IncomingHttpHeaders, request } from "node:http";

export interface Reply {
  status: number;
  headers: IncomingHttpHeaders;
  body: Buffer;
  json: <T>() => T;
}

export interface Sending {
  method?: string;
  headers?: Record<string, string>;
  body?: Buffer | string | object;
}

/** Node does not resolve `*.localhost`, so those names go to loopback with their own `Host`. */
export function send(address: string, { method = "GET", headers = {}, body }: Sending = {}): Promise<Reply> {
  const url = new URL(address);
  const host = url.hostname.endsWith("localhost") ? "127.0.0.1" : url.hostname;
  const options = { host, port: url.port, path: url.pathname + url.search, method, agent: false };
  return new Promise((resolve, reject) => {
    const sent = request({ ...options, headers: { host: url.host, ...headers } }, async (response) => {
      const bytes = Buffer.concat(await response.toArray());
      const json = () => JSON.parse(bytes.toString());
      resolve({ status: response.statusCode ?? 0, headers: response.headers, body: bytes, json });
    });
    sent.on("error", reject).end(typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body);
  });
}
