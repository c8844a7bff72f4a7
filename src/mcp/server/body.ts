/** A request's body as text. Undefined, and left unread, once it is known to be larger than `mostBytes`. */
export async function textWithin({ body, headers }: Request, mostBytes: number): Promise<string | undefined> {
  if (Number(headers.get("content-length")) > mostBytes) return undefined;
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    bytes += chunk.length;
    if (bytes > mostBytes) return undefined;
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}
