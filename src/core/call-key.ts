// The one owner of the format of call keys. They are stored, so the format is part of the store's.
//
// A key says where in a journal a call was made, so the same call has the same key after a crash. It is one or more
// segments, each ending in `/`. The first is the place, and each further one is a call made inside the one before.
import { newId } from "./ids.ts";

/** Why the runtime itself collects a run's workers. */
export const deliveryOccasions = ["answer", "last-call", "wake"] as const;
export type DeliveryOccasion = (typeof deliveryOccasions)[number];

export const callKeys = {
  /** A tool call, by the number of its reply (from 1) and its place in that reply (from 0). */
  ofStep: (reply: number, index: number): string => `${reply}.${index}/`,
  /** A handing over of outcomes, by the position that the conversation has reached, which has grown by the next one. */
  ofDelivery: (occasion: DeliveryOccasion, messages: number): string => `${occasion}.${messages}/`,
  /** What begins the key of every worker that a leg sets going again. */
  carryOnPrefix: (leg: number): string => `raised.${leg}.`,
  ofCarryOn: (leg: number, runId: string): string => `${callKeys.carryOnPrefix(leg)}${runId}/`,
  /** A call that a tool makes, by a digest of what it asks and how often it has asked that. */
  inside: (outer: string, digest: string, count: number): string => `${outer}${digest}.${count}/`,
  /** One item of a list that a call hands out. */
  ofItem: (outer: string, index: number): string => `${outer}${index}/`,
  /** A call that no journal holds, and that is never made again. */
  fresh: (outer = ""): string => `${outer}${newId()}/`,
};

/** Unique in the store. `runId` is left out for a call of host code. */
export function callId(runId: string | undefined, key: string): string {
  return `${runId ?? "call"}.${key.slice(0, -1)}`;
}

/** The id of the tool call that a call was made in, or its own id if a model made it. */
export function outermostCallId(id: string): string {
  return id.split("/", 1)[0] as string;
}

/** The place in its list of an item whose key was made from `outer`. */
export function itemIndex(outer: string, key: string): number {
  return Number.parseInt(key.slice(outer.length), 10);
}

/** The bounds of the keys that begin with `prefix`, for `key >= ? AND key < ?`. */
export function keyRange(prefix: string): [from: string, to: string] {
  return [prefix, `${prefix}~`];
}
