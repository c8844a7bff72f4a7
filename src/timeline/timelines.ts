import { groupBy } from "../core/group-by.ts";
import { setNewest } from "../core/keep-newest.ts";
import type { Store } from "../core/store.ts";
import {
  awaitedBy,
  joinsBy,
  journalLengths,
  type LinkedCall,
  linksTo,
  undecidedApprovalIds,
} from "../store/activity.ts";
import { readJournal } from "../store/entries.ts";
import type { RunInfo } from "../store/queries.ts";
import { OpenWaits, presentOf, unfinishedSpans } from "./present.ts";
import { type Mark, marksKept, type Span } from "./spans.ts";
import { Trace } from "./trace.ts";

/** A run, with what it is doing now. */
export interface ActiveRun extends RunInfo {
  /** What it is doing now, work before waits. Empty once it has ended. */
  present: Span[];
}

/** A run, with where its time went. */
export interface RunTimeline extends ActiveRun {
  /** Its past. Spans overlap where calls ran side by side. */
  spans: Span[];
  marks: Mark[];
  journalLength: number;
  /** How many of the messages that it was sent it has read. */
  messagesRead: number;
  /** The place in the journal of each of the model's replies. */
  replyOffsets: number[];
  /** The same for each summary that took the place of its older messages. */
  summaryOffsets: number[];
}

const tracesKept = 10_000;
const entriesPerRead = 200;

/** Works out what runs did from their journals. A journal only grows, so looking again reads only what is new. */
export class Timelines {
  readonly #store: Store;
  /** The least recently used comes first. */
  readonly #traces = new Map<string, Trace>();

  constructor(store: Store) {
    this.#store = store;
  }

  /** Reads the journals of the open runs alone. */
  async withPresent(runs: RunInfo[]): Promise<ActiveRun[]> {
    return this.#withPresent(runs, await this.#catchUp(runs.filter((run) => run.phase !== "done")));
  }

  async withPast(runs: RunInfo[]): Promise<RunTimeline[]> {
    const ids = runs.map((run) => run.runId);
    const traces = await this.#catchUp(runs);
    const incoming = groupBy(await this.#store.read(linksTo, ids), (link) => link.runId);
    const outgoing = groupBy(await this.#store.read(joinsBy, ids), (link) => link.callerId);
    const cutOff = runs.flatMap(({ runId, orphaned }) => (orphaned || traces.get(runId)?.cutOff.length ? runId : []));
    const lastWaits = await this.#waitsOf(cutOff, "ever");
    return (await this.#withPresent(runs, traces)).map((run) => {
      const trace = traces.get(run.runId) as Trace;
      const links = incoming.get(run.runId) ?? [];
      const joins: Mark[] = [
        ...(outgoing.get(run.runId) ?? []).map(({ at, runId }): Mark => ({ kind: "join", at, runId })),
        ...links
          .filter((link) => link.joined)
          .map(({ at, callerId }): Mark => ({ kind: "joined", at, runId: callerId || undefined })),
      ];
      const spans = structuredClone(trace.spans).flatMap((span) => splitPause(span, links));
      spans.push(...unfinishedSpans(run, trace, lastWaits));
      const [now] = run.present;
      if (now?.kind === "queued" && trace.lastOutcome) {
        now.from = Math.max(now.from, links.at(-1)?.at ?? 0);
        spans.push({ kind: "paused", reason: trace.lastOutcome.reason, from: trace.lastOutcome.at, to: now.from });
      }
      const marks = structuredClone(trace.marks).concat(joins.slice(0, marksKept));
      const { length: journalLength, messagesRead } = trace;
      return {
        ...run,
        spans,
        marks,
        journalLength,
        messagesRead,
        replyOffsets: [...trace.replyOffsets],
        summaryOffsets: [...trace.summaryOffsets],
      };
    });
  }

  async #withPresent(runs: RunInfo[], traces: Map<string, Trace>): Promise<ActiveRun[]> {
    const calling = runs.flatMap(({ runId }) => (traces.get(runId)?.openCalls.size ? runId : []));
    const waits = await this.#waitsOf(calling, "now");
    return runs.map((run) => {
      const trace = traces.get(run.runId);
      return { ...run, present: trace ? presentOf(run, trace, waits) : [] };
    });
  }

  async #waitsOf(runIds: string[], when: "ever" | "now"): Promise<OpenWaits> {
    const approvalIds = await this.#store.read(undecidedApprovalIds, runIds);
    return new OpenWaits(await this.#store.read(awaitedBy, runIds, when), approvalIds);
  }

  async #catchUp(runs: RunInfo[]): Promise<Map<string, Trace>> {
    const traces = new Map(runs.map((run) => [run.runId, this.#traceOf(run)]));
    for (const { runId, length } of await this.#store.read(journalLengths, [...traces.keys()])) {
      const trace = traces.get(runId) as Trace;
      while (trace.length < length) {
        const offset = trace.length;
        const entries = await this.#store.read(readJournal, runId, offset, entriesPerRead);
        // The run was pruned meanwhile.
        if (entries.length === 0) break;
        // Another reader may have got further meanwhile.
        for (const entry of entries.slice(trace.length - offset)) trace.apply(entry);
      }
    }
    return traces;
  }

  #traceOf(run: RunInfo): Trace {
    const { runId } = run;
    const trace = this.#traces.get(runId) ?? new Trace(run);
    setNewest(this.#traces, runId, trace, tracesKept);
    return trace;
  }
}

/** The journal shows only when the next leg began. The call that asked for it shows when the pause became a queue. */
function splitPause(span: Span, links: LinkedCall[]): Span[] {
  const { kind, from, to = Infinity } = span;
  const asked = kind === "paused" ? links.find(({ at }) => at >= from && at < to) : undefined;
  if (!asked) return [span];
  return [
    { ...span, to: asked.at },
    { kind: "queued", reason: "slot", from: asked.at, to },
  ];
}
