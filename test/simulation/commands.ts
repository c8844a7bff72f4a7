import fc from "fast-check";
import type { SendOptions } from "legate";
import type { Fault } from "../crash/faulty-store.ts";

/** What a scripted run does: a list of calls for each step, and then an answer. */
export type Program = Action[][];

export type Action =
  | { tool: "write" | "read" | "deploy" | "edit" | "collect_results" | "continue_agent" | "ask_user" | "ask_caller" }
  /** With no program, every such call has the same task, so that calls join. */
  | { tool: "helper" | "stepper" | "delegate_task"; program?: Program };

function programs(depth: number): fc.Arbitrary<Program> {
  const own = fc.record({
    tool: fc.constantFrom(
      "write",
      "read",
      "deploy",
      "edit",
      "collect_results",
      "continue_agent",
      "ask_user",
      "ask_caller",
    ),
  });
  const delegation = () =>
    fc.record({
      tool: fc.constantFrom("helper", "stepper", "delegate_task"),
      program: fc.option(programs(depth - 1), { nil: undefined, freq: 4 }),
    });
  const action: fc.Arbitrary<Action> = depth > 0 ? fc.oneof(own, { arbitrary: delegation(), weight: 2 }) : own;
  return fc.array(fc.array(action, { minLength: 1, maxLength: 3 }), { maxLength: depth > 1 ? 3 : 2 });
}

/** What a redeploy may change about the application's tools. */
export interface Release {
  /** The default of a field that models leave out. */
  dryRun: boolean;
  needApproval: string[];
  /** Those that have a required field, which models do not give. */
  stricter: string[];
}

/** `pick` chooses among whatever exists when the command runs. */
export type Command =
  | { type: "turn"; session: string; program: Program; maxRequests: number | undefined; awaitDelegates: boolean }
  | { type: "spawn"; session: string; program: Program }
  | { type: "send"; session: string; program: Program; whenBusy: SendOptions["whenBusy"] }
  | { type: "join" | "collect" | "erase"; session: string }
  | {
      type: "continue" | "stop" | "steer" | "cancel" | "abort" | "approve" | "deny" | "answer" | "resend";
      pick: number;
    }
  | { type: "release"; pick: number; count: number; status: number | undefined }
  | { type: "advance"; ms: number }
  | { type: "fault"; fault: Fault; afterWrites: number }
  | { type: "redeploy"; release: Release }
  | { type: "raise" };

export interface Scenario {
  capacity: number;
  /** How a run comes by its tenant's model: from `resolveModel`, or by an alias that its call names. */
  keys: "resolver" | "aliases";
  /** After each command the event loop turns `ticks` times, or else until nothing more happens. */
  steps: { command: Command; ticks: number | undefined }[];
}

const session = fc.constantFrom("a", "b");
const pick = fc.nat(7);
const sometimes = <Value>(values: fc.Arbitrary<Value>) => fc.option(values, { nil: undefined, freq: 2 });
const type = fc.constantFrom;

const turn = fc.record({
  type: type("turn"),
  session,
  program: programs(2),
  maxRequests: sometimes(fc.integer({ min: 2, max: 10 })),
  awaitDelegates: fc.boolean(),
});

const releases: fc.Arbitrary<Release> = fc.record({
  dryRun: fc.boolean(),
  needApproval: fc.subarray(["deploy", "write", "read"]),
  stricter: fc.subarray(["deploy", "write"], { maxLength: 1 }).chain((tools) => fc.constantFrom([], [], tools)),
});

const weighted: [number, fc.Arbitrary<Command>][] = [
  [2, turn],
  [2, fc.record({ type: type("spawn"), session, program: programs(1) })],
  [4, fc.record({ type: type("send"), session, program: programs(1), whenBusy: type("queue", "steer", "interrupt") })],
  [2, fc.record({ type: type("answer", "resend", "resend"), pick })],
  [1, fc.record({ type: type("erase", "join", "join"), session })],
  [2, fc.record({ type: type("join", "collect"), session })],
  [5, fc.record({ type: type("continue", "stop", "steer", "cancel", "abort", "approve", "deny"), pick })],
  [9, fc.record({ type: type("release"), pick, count: fc.integer({ min: 1, max: 4 }), status: type(undefined) })],
  [1, fc.record({ type: type("release"), pick, count: type(1), status: type(400, 429, 500) })],
  [2, fc.record({ type: type("advance"), ms: type(100, 1000, 5000, 200_000) })],
  [3, fc.record({ type: type("fault"), fault: type("crash-before", "crash-after", "fail"), afterWrites: fc.nat(12) })],
  [2, fc.record({ type: type("redeploy"), release: releases })],
  [1, fc.record({ type: type("raise") })],
];

const commands = fc.oneof(...weighted.map(([weight, arbitrary]) => ({ weight, arbitrary })));

export const scenarios: fc.Arbitrary<Scenario> = fc
  .tuple(
    fc.integer({ min: 1, max: 3 }),
    fc.constantFrom("resolver", "aliases"),
    turn,
    fc.array(fc.record({ command: commands, ticks: sometimes(fc.nat(3)) }), { maxLength: 40, size: "max" }),
  )
  .map(([capacity, keys, command, steps]) => ({ capacity, keys, steps: [{ command, ticks: undefined }, ...steps] }));
