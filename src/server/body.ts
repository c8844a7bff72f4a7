import { refuse } from "./errors.ts";
import type { Service } from "./service.ts";

const defaultLimit = 32 * 2 ** 20;

/** A request's JSON, as text. */
export async function readBody({ options }: Service, request: Request): Promise<string> {
  // Another site's page can make a browser send a form, with the user's cookies, but it cannot make it send JSON.
  if (!/^application\/(a2a\+)?json\s*(;|$)/i.test(request.headers.get("content-type") ?? ""))
    throw refuse(415, "The content type must be application/json.");
  const { maxBodyBytes = defaultLimit } = options;
  const tooLarge = (): Error => refuse(413, `A request may be at most ${maxBodyBytes} bytes.`);
  if (Number(request.headers.get("content-length")) > maxBodyBytes) throw tooLarge();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of request.body ?? []) {
    bytes += chunk.length;
    if (bytes > maxBodyBytes) throw tooLarge();
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
