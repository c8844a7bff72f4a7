import { isKey } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import type { FilePart } from "../../core/messages.ts";
import { refusals } from "../../core/wording.ts";
import { findFile, readFileBody } from "../../store/files.ts";
import type { Caller } from "../base/caller.ts";
import type { HostNode } from "../base/node.ts";
import { mayReach } from "../control/access.ts";

/** What a file's id is made from besides its bytes, so that no two sessions share one. */
export function fileOwnerOf({ node, lineage }: Caller): string {
  return JSON.stringify([node.host, lineage.account, lineage.rootSession]);
}

/** Undefined if the caller's session has no such file. */
export async function visibleFile(caller: Caller, id: string): Promise<FilePart | undefined> {
  const file = isKey(id) ? await caller.node.store.read(findFile, id, caller.lineage.conversation) : undefined;
  return file && (await mayReach(caller, file.host, file.session, file.holder)) ? file.part : undefined;
}

/** In base64. */
export async function readFile({ store }: HostNode, id: string): Promise<string> {
  const body = await store.read(readFileBody, id);
  if (body === undefined) throw new LegateError("not-found", refusals.notFound("file", id));
  return body;
}
