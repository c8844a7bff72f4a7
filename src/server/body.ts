import { textWithin } from "../mcp/server/body.ts";
import { excessIn } from "../schemas/json-text.ts";
import { refuse } from "./errors.ts";
import type { Service } from "./service.ts";

const defaultLimit = 32 * 2 ** 20;

/** A request's JSON, as text. */
export async function readBody({ options }: Service, request: Request): Promise<string> {
  // Another site's page can make a browser send a form, with the user's cookies, but it cannot make it send JSON.
  if (!/^application\/(a2a\+)?json\s*(;|$)/i.test(request.headers.get("content-type") ?? ""))
    throw refuse(415, "The content type must be application/json.");
  const { maxBodyBytes = defaultLimit } = options;
  const text = await textWithin(request, maxBodyBytes);
  if (text === undefined) throw refuse(413, `A request may be at most ${maxBodyBytes} bytes.`);
  const excess = excessIn(text);
  if (excess) throw refuse(413, `The request holds ${excess}.`);
  return text;
}
