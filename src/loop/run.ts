import type { Clock } from "../core/clock.ts";
import type { JournalEntry, NoteKind, Places, ResultEntry } from "../core/entries.ts";
import type { EventBody } from "../core/events.ts";
import type { ToolDescription } from "../core/model.ts";
import type { RunTrace } from "../core/tracing.ts";
import type { Meter, Traffic } from "./prompt.ts";
import type { Route } from "./route.ts";
import type { RunState } from "./state.ts";

/** How the calls of one tool are placed among the others of their reply. */
export interface Sequence {
  /** It runs after every call before it, and before every call after it. */
  alone?: boolean;
  /** It returns at once, and the later calls that follow wait for it. */
  leads?: boolean;
  follows?: boolean;
  /** It may have to wait for a person. */
  asks?: boolean;
}

/** All that the loop needs of a run. Delegation, the store and the pool lie behind it. */
export interface Run {
  readonly id: string;
  readonly state: RunState;
  readonly signal: AbortSignal;
  readonly clock: Clock;
  readonly route: Route;
  /** Tried in order when `route` fails. */
  readonly fallbacks: readonly Route[];
  /** Its spec's, and what its tools add. */
  readonly system: string | undefined;
  readonly tools: readonly ToolDescription[];
  readonly traffic: Traffic;
  readonly meter: Meter | undefined;
  readonly trace: RunTrace | undefined;
  /** Whether anyone listens to its events. */
  readonly heard: boolean;
  /** Whether a steering message waits. */
  readonly hasMail: boolean;
  /** When its leg got a slot, moved on by any time that it lay unrecovered. */
  readonly grantedAt: number;
  /** Whether its caller has been told that the leg is over. */
  readonly overtime: boolean;
  emit(event: EventBody): void;
  /** Aborts its signal, and leaves it unfinished. */
  interrupt(error: unknown): void;
  /** Applies the entry now; it is durable after the next `commit`. */
  record(entry: JournalEntry): void;
  note(kind: NoteKind, text: string): void;
  commit(): Promise<unknown>;
  /** Takes in mail, commits, and waits for a slot: all that must come before a model call. */
  ready(): Promise<void>;
  /** What a call of this tool must wait for. */
  sequenceOf(toolName: string): Sequence | undefined;
  /** Rejects only for what ends the run. Whatever else goes wrong is a result that the model reads. */
  callTool(index: number): Promise<ResultEntry>;
  /** Once the model has answered: gives it whatever it has yet to read, and says whether there was any. */
  deliverRest(): Promise<boolean>;
  /** What a summary must not lose: its open workers and its checklist. Empty if it has neither. */
  openWork(): Promise<string>;
  /** In base64. */
  readFile(id: string): Promise<string>;
  /** Stores text for `retrieve_context`, and gives its id. A passage that has a place is not copied. */
  bank(name: string, text: string | string[], places?: Places): Promise<string>;
  findPlaces(texts: readonly string[]): Promise<Places>;
}
