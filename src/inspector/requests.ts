// Reads what a request asks for. The operator checks every value, so most are passed on as they arrive.
import type { Context } from "hono";
import { HTTPException } from "hono/http-exception";
import type { Operator, RunFilter } from "../index.ts";

/** What every route of the API is given. */
export interface Env {
  Variables: { operator: Operator; root: string };
}

const mostRows = 500;

export function filterOf(c: Context): RunFilter {
  const { search, account, session, phase, status, open, refused } = c.req.query();
  const flags = { open: open === "true", refused: refused === "true" };
  const times = { since: numberOf(c, "since"), until: numberOf(c, "until") };
  return { search, account, sessionId: session, phase, status, ...flags, ...times } as RunFilter;
}

export function numberOf(c: Context, name: string): number | undefined {
  const text = c.req.query(name);
  if (text === undefined) return undefined;
  const digits = name === "offset" ? 9 : 15;
  if (/^\d+$/.test(text) && text.length <= digits) return Number(text);
  throw new HTTPException(400, { message: `${name} must be a whole number of up to ${digits} digits.` });
}

export function limitOf(c: Context): number {
  return Math.min(numberOf(c, "limit") ?? 100, mostRows);
}

export async function bodyOf<Body>(c: Context): Promise<Body> {
  const text = await c.req.text();
  try {
    return Object(JSON.parse(text || "{}"));
  } catch {
    throw new HTTPException(400, { message: "The request's body must be JSON." });
  }
}
