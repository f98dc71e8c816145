// Someone at a site, with a cookie jar and no browser: quick, and free to tamper with each step.

import { Api } from "./api";
import { type Reply, type Sending, send } from "./http";

export const ISSUER = "https://sso.campus.test:5556";
export const AS_PAGE = { accept: "text/html" };

/** Changes claims of the next ID token that the provider issues. Null removes one. */
export async function spoilNextToken(claims: object): Promise<void> {
  await send(`${ISSUER}/lab/next-token`, { method: "POST", body: claims });
}

export class Visitor extends Api {
  /** By host, since cookies ignore ports. */
  readonly cookies = new Map<string, Map<string, string>>();
  headers: Record<string, string> = {};
  transport = send;

  constructor(readonly url: string) {
    super();
  }

  #jar(address: string): Map<string, string> {
    const { hostname } = new URL(address);
    return this.cookies.get(hostname) ?? this.cookies.set(hostname, new Map()).get(hostname)!;
  }

  cookie(address = this.url): string {
    return [...this.#jar(address)].map(([name, value]) => `${name}=${value}`).join("; ");
  }

  async send(target: string, sending: Sending = {}): Promise<Reply> {
    const address = target.startsWith("/") ? `${this.url}/api/v1${target}` : target;
    const own = { cookie: this.cookie(address), origin: new URL(address).origin, ...this.headers };
    const reply = await this.transport(address, { ...sending, headers: { ...own, ...sending.headers } });
    for (const line of reply.headers["set-cookie"] ?? []) {
      const [, name, value] = line.match(/^([^=]+)=([^;]*)/) ?? [];
      if (value) this.#jar(address).set(name, value);
      else this.#jar(address).delete(name);
    }
    return reply;
  }

  /** Follows redirects to their end, or up to an address that matches `stopAt`. */
  async go(address: string, stopAt?: RegExp, sending: Sending = {}): Promise<{ address: string; reply: Reply }> {
    const reply = await this.send(address, { ...sending, headers: { ...AS_PAGE, ...sending.headers } });
    const next = reply.headers.location && new URL(reply.headers.location, address).href;
    if (!next) return { address, reply };
    return stopAt?.test(next) ? { address: next, reply } : this.go(next, stopAt);
  }

  /** Does the provider's part, and gives the address that it sends the browser back to. */
  async callback(user: string, path = "/", tamper = (_query: URLSearchParams) => {}): Promise<string> {
    const request = new URL((await this.go(this.url + path, /campus\.test/)).address);
    tamper(request.searchParams);
    const { address } = await this.go(request.href, /\/auth\/callback/);
    if (address.includes("/auth/callback")) return address;
    const body = new URLSearchParams({ username: user, password: `${user}-password` }).toString();
    return (await this.go(address, /\/auth\/callback/, { method: "POST", body })).address;
  }

  /** Gives the callback's reply, which is a redirect if it worked. */
  async trySignIn(user: string): Promise<Reply> {
    return this.send(await this.callback(user), { headers: AS_PAGE });
  }

  async signIn(user: string): Promise<this> {
    const { status, body } = await this.trySignIn(user);
    if (status !== 303) throw new Error(`${user} was not signed in: ${sentence(body)}`);
    return this;
  }

  async status(target: string, sending: Sending = {}): Promise<number> {
    return (await this.send(target, sending)).status;
  }

  /** A script of this user's. */
  async withToken(read_only = false): Promise<Visitor & { tokenId: string }> {
    type Made = { secret: string; token: { id: string } };
    const { secret, token } = await this.api<Made>("POST", "/tokens", { name: "script", days: 1, read_only });
    return Object.assign(new Visitor(this.url), { headers: { authorization: `Bearer ${secret}` }, tokenId: token.id });
  }
}

/** What a notice says under its heading. */
export function sentence(page: Buffer): string {
  return page.toString().match(/<\/h1><p>(.*?)<\/p>/)?.[1] ?? page.toString();
}
