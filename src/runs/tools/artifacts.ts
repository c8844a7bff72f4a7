import { setImmediate as nextTurn } from "node:timers/promises";
import { invalid, isKey } from "../../core/checks.ts";
import { LegateError } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { limits } from "../../core/limits.ts";
import type { ArtifactRef } from "../../core/run.ts";
import { defaultSession } from "../../core/session.ts";
import { boundary, head } from "../../core/text.ts";
import { refusals, results } from "../../core/wording.ts";
import {
  type Artifact,
  type ArtifactSlice,
  ownerOf,
  passagesOf,
  putArtifact,
  sliceArtifact,
} from "../../store/artifacts.ts";
import { openSession } from "../../store/sessions.ts";
import { type Caller, writeFor } from "../base/caller.ts";
import { mayReach } from "../control/access.ts";

const previewChars = 300;
const pageChars = { usual: 50_000, most: 200_000, perWindowToken: 1.6 };
/** How much of a very long line a search shows on each side of its match. */
const matchMargin = 200;
/** How much a search reads at a time. It stops when its page is full, and lets other work run in between. */
const stretchChars = 262_144;

export function referenceTo(artifact: Artifact, kind: string): ArtifactRef {
  const { id } = artifact;
  let sizeBytes = 0;
  let opening = "";
  for (const passage of passagesOf(artifact)) {
    const text = typeof passage === "string" ? passage : passage.opening;
    sizeBytes += typeof passage === "string" ? Buffer.byteLength(passage) : passage.bytes;
    if (opening.length <= previewChars) opening += text.slice(0, previewChars + 1);
  }
  return {
    artifactId: id,
    kind,
    sizeBytes,
    preview: head(opening, previewChars),
    readBackHint: results.readBack(id),
  };
}

/** What `bankArtifact` takes. */
export interface BankOptions {
  /** What sort of text it is, in a word of the caller's choosing. */
  kind: string;
  label?: string;
  account?: string;
  sessionId?: string;
}

/** Stores host code's text: with the enclosing run's tree if there is one, and otherwise for as long as the host. */
export async function bank(caller: Caller, text: string, { kind, label }: BankOptions): Promise<ArtifactRef> {
  const { node, run, lineage } = caller;
  if (typeof text !== "string" || text.length > limits.toolResultChars) {
    throw invalid(`bankArtifact takes text of at most ${limits.toolResultChars} characters.`);
  }
  const { account, rootSession } = lineage;
  // Text that belongs to no run is erased with its session, so that must be the account's.
  if (
    account !== undefined &&
    !run &&
    (rootSession === defaultSession || !(await node.store.write(openSession, node.host, rootSession, account)))
  )
    throw invalid("bankArtifact takes an account only with a sessionId of that account's.");
  const owner = run?.id ?? (node.named ? "a" : node.host);
  const artifact = { id: `${owner}.${newId()}`, host: node.host, session: lineage.rootSession, text };
  await writeFor(caller, putArtifact, artifact);
  return { ...referenceTo(artifact, kind), ...(label && { label }) };
}

/** Which part of a stored text to read, in characters. */
export interface PageRequest {
  offset?: number;
  /** Default 50,000; at most 200,000. */
  limit?: number;
  /** Plain text, in any case. The page then holds the matching lines, each after its offset. */
  search?: string;
}

/** A part of a stored text. */
export interface Page {
  content: string;
  offset: number;
  totalSize: number;
  hasMore: boolean;
  /** Where to go on from, if there is more. */
  nextOffset?: number;
}

export async function readSlice(caller: Caller, id: string, start?: number, end?: number): Promise<ArtifactSlice> {
  const { node } = caller;
  const slice = isKey(id) ? await node.store.read(sliceArtifact, id, start, end) : undefined;
  if (slice && (await mayReach(caller, slice.host, slice.session, ownerOf(id)))) return slice;
  throw new LegateError("not-found", refusals.notFound("artifact", id));
}

export async function readPage(caller: Caller, id: string, request: PageRequest): Promise<Page> {
  const { offset = 0, search } = request;
  // A page that the model's window cannot hold would only be cut and banked again.
  const fitting = Math.ceil((caller.run?.route.info.contextWindow ?? Infinity) * pageChars.perWindowToken);
  const limit = Math.min(request.limit ?? pageChars.usual, pageChars.most, fitting);
  if (search) return findLines(caller, id, offset, limit, search);

  // One character more on each side shows whether a cut would split a pair.
  const from = Math.max(0, offset - 1);
  const { text, size } = await readSlice(caller, id, from, offset + limit + 1);
  const start = boundary(text, offset - from);
  const cut = boundary(text, offset - from + limit);
  const content = text.slice(start, cut > start ? cut : start + 2);
  return pageOf(content, from + start, size, from + start + content.length);
}

async function findLines(caller: Caller, id: string, offset: number, limit: number, search: string): Promise<Page> {
  const pattern = new RegExp(search.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "giu");
  let content = "";
  for (let position = offset; ; await nextTurn()) {
    // Wide enough for the margins of any match that begins in this stretch.
    const base = Math.max(offset, position - matchMargin - 1);
    const stretchEnd = position + stretchChars;
    const { text, size } = await readSlice(caller, id, base, stretchEnd + search.length + matchMargin + 1);
    pattern.lastIndex = position - base;
    position = stretchEnd;
    for (let match = pattern.exec(text); match && base + match.index < stretchEnd; match = pattern.exec(text)) {
      const [start, end] = lineAround(text, match.index, pattern.lastIndex);
      const line = `${content && "\n"}${base + start}: ${structuredClone(text.slice(start, end))}`;
      if (content && content.length + line.length > limit) return pageOf(content, offset, size, base + start);
      content += line;
      pattern.lastIndex = Math.max(end, pattern.lastIndex);
      position = Math.max(position, base + pattern.lastIndex);
    }
    if (position >= size) return pageOf(content, offset, size, size);
  }
}

function lineAround(text: string, matchStart: number, matchEnd: number): [start: number, end: number] {
  const from = boundary(text, Math.max(0, matchStart - matchMargin));
  const to = boundary(text, Math.min(text.length, matchEnd + matchMargin));
  const rest = text.slice(matchEnd, to).indexOf("\n");
  return [from + text.slice(from, matchStart).lastIndexOf("\n") + 1, rest < 0 ? to : matchEnd + rest];
}

function pageOf(content: string, offset: number, totalSize: number, nextOffset: number): Page {
  const hasMore = nextOffset < totalSize;
  return { content, offset, totalSize, hasMore, ...(hasMore && { nextOffset }) };
}
