import { LegateError } from "../../core/errors.ts";
import { refusals } from "../../core/wording.ts";
import { readFileBody } from "../../store/files.ts";
import type { HostNode } from "../base/node.ts";

export async function readFile({ store }: HostNode, id: string): Promise<Uint8Array> {
  const body = await store.read(readFileBody, id);
  if (body === undefined) throw new LegateError("not-found", refusals.notFound("file", id));
  return Buffer.from(body, "base64");
}
