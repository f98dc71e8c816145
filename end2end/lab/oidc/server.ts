// The lab's OpenID provider. The protocol is all oidc-provider's; this file supplies
// the users and a login form.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import Provider, { type Account, type InteractionResults } from "oidc-provider";
import { faults } from "./faults.js";

const [issuer, tlsFolder] = process.argv.slice(2);
if (!issuer || !tlsFolder) throw new Error("usage: server.js ISSUER TLS_FOLDER");

/** Each test's portal has a port of its own. */
const PORTAL = /^https?:\/\/(portal\.lab\.test|localhost|127\.0\.0\.1)(:\d+)?(?<path>\/.*)$/;

function page(body: string): string {
  return `<!doctype html><meta charset="utf-8"><title>Lab sign-in</title>${body}`;
}

function loginPage(refused: boolean): string {
  return page(`${refused ? '<p role="alert">Wrong user name or password</p>' : ""}
    <form method="post"><label>User name <input name="username"></label>
    <label>Password <input name="password" type="password"></label><button>Sign in</button></form>`);
}

/** The subject of the user that the request's form names, if the password is right. */
async function authenticate(request: IncomingMessage): Promise<string | undefined> {
  const form = new URLSearchParams(await text(request));
  const name = form.get("username");
  return name && form.get("password") === `${name}-password` ? `id-${name}` : undefined;
}

function account(sub: string): Account {
  const name = sub.replace(/^id-/, "");
  return {
    accountId: sub,
    claims: () => ({
      sub,
      name,
      preferred_username: name,
      email: `${name}@lab.test`,
      email_verified: true,
    }),
  };
}

const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer, {
  clients: [
    {
      client_id: "portal",
      client_secret: "portal-secret",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: ["https://portal.lab.test/auth/callback"],
    },
  ],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["name", "preferred_username"] },
  // Put the claims in the ID token as well as in userinfo.
  conformIdTokenClaims: false,
  findAccount: (_ctx, sub) => account(sub),
  // The stock pages fetch a web font, so all of them are replaced.
  renderError: (ctx, out) => {
    ctx.body = out;
  },
  features: {
    devInteractions: { enabled: false },
    rpInitiatedLogout: {
      logoutSource: (ctx, form) => {
        ctx.body = page(`${form}<button form="op.logoutForm" name="logout" value="yes">Sign out</button>`);
      },
      postLogoutSuccessSource: (ctx) => {
        ctx.body = page("Signed out");
      },
    },
  },
});

provider.Client.prototype.redirectUriAllowed = (uri) => uri.match(PORTAL)?.groups?.path === "/auth/callback";
provider.Client.prototype.postLogoutRedirectUriAllowed = (uri) => uri.match(PORTAL)?.groups?.path === "/";

provider.use(faults(privateKey));

// Asks for a password where one is needed, and grants every scope without asking.
provider.use(async (ctx, next) => {
  if (!ctx.path.startsWith("/interaction/")) return next();
  const { params, prompt, session } = await provider.interactionDetails(ctx.req, ctx.res);
  const result: InteractionResults = {};
  let accountId = session?.accountId;
  if (prompt.name === "login") {
    const submitted = ctx.method === "POST";
    accountId = submitted ? await authenticate(ctx.req) : undefined;
    if (!accountId) {
      ctx.body = loginPage(submitted);
      return;
    }
    result.login = { accountId };
  }
  const grant = new provider.Grant({ accountId, clientId: String(params.client_id) });
  if (typeof params.scope === "string") grant.addOIDCScope(params.scope);
  result.consent = { grantId: await grant.save() };
  ctx.status = 303;
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
});

const [cert, key] = ["certificate", "key"].map((name) => readFileSync(`${tlsFolder}/${name}.pem`));
createServer({ cert, key }, provider.callback()).listen(Number(new URL(issuer).port));
