import { AsyncLocalStorage } from "node:async_hooks";

/** The tool call that the code now running was set off by. */
interface Frame<Caller> {
  caller?: Caller;
  extraDepth: number;
}

const frames = new AsyncLocalStorage<Frame<object> | undefined>();

export function currentFrame<Caller>(): Frame<Caller> | undefined {
  return frames.getStore() as Frame<Caller> | undefined;
}

/** Host methods that `work` calls belong to `caller`'s tree. */
export function within<Result>(caller: object, work: () => Result): Result {
  return frames.run({ caller, extraDepth: 0 }, work);
}

/** For callbacks such as listeners, which are no part of the tool call that happened to set them off. */
export function outsideAnyCall<Result>(work: () => Result): Result {
  return frames.getStore() ? frames.run(undefined, work) : work();
}

/** Runs `work` one level of delegation deeper, with the counters of the enclosing turn. */
export function runWithNestedDelegationDepth<Result>(work: () => Result): Result {
  const frame = frames.getStore();
  return frames.run({ caller: frame?.caller, extraDepth: (frame?.extraDepth ?? 0) + 1 }, work);
}
