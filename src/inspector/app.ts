import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { Hono, type MiddlewareHandler } from "hono";
import { HTTPException } from "hono/http-exception";
import { secureHeaders } from "hono/secure-headers";
import { timingSafeEqual } from "hono/utils/buffer";
import { LegateError } from "../index.ts";
import { api } from "./api.ts";
import type { Env } from "./requests.ts";
import type { WatchedStore } from "./watched-store.ts";

const pageFiles = {
  "/": ["index.html", "text/html"],
  "/main.js": ["main.js", "text/javascript"],
  "/style.css": ["style.css", "text/css"],
  "/icon.svg": ["icon.svg", "image/svg+xml"],
} as const;

const self = ["'self'"];
const none = ["'none'"];

/** The page holds no data, and is open to the machine. All data is under /api/, behind the token. */
export function inspectorApp(store: WatchedStore, token: string, root: string): Hono<Env> {
  const app = new Hono<Env>();
  app.use(
    secureHeaders({
      strictTransportSecurity: false,
      contentSecurityPolicy: {
        defaultSrc: none,
        scriptSrc: self,
        styleSrc: self,
        imgSrc: self,
        connectSrc: self,
        baseUri: none,
        formAction: none,
        frameAncestors: none,
        requireTrustedTypesFor: ["'script'"],
      },
    }),
    ownPageOnly,
  );
  app.use("/api/*", requireToken(token), async (c, next) => {
    c.set("operator", await store.operator());
    c.set("root", root);
    await next();
    // The page's clocks run on this, since the browser may be on another machine.
    c.header("Legate-Time", String(Date.now()));
  });
  app.route("/api", api);
  for (const [path, [name, type]] of Object.entries(pageFiles))
    app.get(path, async (c) => c.body(await readPageFile(name), 200, { "Content-Type": `${type}; charset=utf-8` }));
  app.notFound((c) => c.json({ error: "The inspector has nothing at this address." }, 404));
  app.onError((error, c) => c.json({ error: error.message }, statusOf(error)));
  return app;
}

/** Another site can reach a loopback port through its visitor's browser, under its own name or from its own origin. */
const ownPageOnly: MiddlewareHandler = async (c, next) => {
  c.header("Cache-Control", "no-store");
  const { host = "", origin } = c.req.header();
  // Any port, since a tunnel may have changed it.
  if (!/^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) || (origin !== undefined && origin !== `http://${host}`))
    throw new HTTPException(403, { message: "The inspector answers only its own page, at 127.0.0.1 or localhost." });
  await next();
};

function requireToken(token: string): MiddlewareHandler {
  return async (c, next) => {
    const given = c.req.header("Authorization")?.replace(/^Bearer /i, "") ?? c.req.query("token") ?? "";
    if (!(await timingSafeEqual(token, given))) {
      c.header("WWW-Authenticate", "Bearer");
      throw new HTTPException(401, {
        message:
          "This link's token is missing or out of date. Open the link that the inspector printed when it started.",
      });
    }
    await next();
  };
}

/** Found through the package's root, which stays put however this code is bundled. */
async function readPageFile(name: string): Promise<string> {
  const root = dirname(createRequire(import.meta.url).resolve("legate/package.json"));
  return readFile(join(root, "dist/inspector/page", name), "utf8").catch((cause) => {
    throw new Error(`The inspector's page is not built. Run "npm run build:inspector" in ${root}.`, { cause });
  });
}

function statusOf(error: Error): HTTPException["status"] {
  if (error instanceof HTTPException) return error.status;
  if (LegateError.is(error, "not-found")) return 404;
  return LegateError.is(error, "invalid-input") ? 400 : 500;
}
