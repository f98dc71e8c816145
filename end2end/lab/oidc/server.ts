// The lab's OpenID provider. The protocol is all oidc-provider's; this file supplies
// the users and a login form.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import Provider, { type Account, type InteractionResults } from "oidc-provider";

const [issuer, userList, redirectList] = process.argv.slice(2);
if (!issuer || !userList || !redirectList) {
  throw new Error("usage: server.js ISSUER 'USER...' 'REDIRECT_URI...'");
}

/** Can sign in, but has no Unix account and is in no group. */
const GUEST = "guest";
const users = [...userList.split(" "), GUEST];
const redirects = redirectList.split(" ");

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
  const name = users.find((user) => user === form.get("username"));
  return name && form.get("password") === `${name}-password` ? `id-${name}` : undefined;
}

function account(sub: string): Account {
  const name = sub.replace(/^id-/, "");
  return {
    accountId: sub,
    claims: () => ({
      sub,
      name,
      groups: name === GUEST ? [] : ["hpc"],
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
      redirect_uris: redirects,
      post_logout_redirect_uris: redirects.map((uri) => new URL("/", uri).href),
    },
  ],
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  pkce: { required: () => true },
  claims: { email: ["email", "email_verified"], profile: ["name", "preferred_username", "groups"] },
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

provider.listen(Number(new URL(issuer).port), "127.0.0.1");
