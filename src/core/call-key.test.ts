import { expect, test } from "vitest";
import { callId, callKeys, keyRange, outermostCallId } from "./call-key.ts";

test("keys keep the form in which released stores hold them", () => {
  const step = callKeys.ofStep(3, 0);
  const inner = callKeys.inside(step, "AbCdEfGhIj", 2);
  expect([step, inner, callKeys.ofDelivery("answer", 7), callKeys.ofCarryOn(2, "child")]).toEqual([
    "3.0/",
    "3.0/AbCdEfGhIj.2/",
    "answer.7/",
    "raised.2.child/",
  ]);
  expect([callId("run", step), callId("run", inner)]).toEqual(["run.3.0", "run.3.0/AbCdEfGhIj.2"]);
  expect(callId(undefined, callKeys.fresh())).toMatch(/^call\.[a-z\d]{16}$/);
  expect(outermostCallId(callId("run", inner))).toBe("run.3.0");
});

test("a call's range holds the calls inside it, and not the call whose number begins like its own", () => {
  const [from, to] = keyRange(callKeys.ofStep(1, 1));
  const keys = [
    callKeys.ofStep(1, 1),
    callKeys.inside("1.1/", "z_-", 1),
    callKeys.ofStep(1, 10),
    callKeys.ofStep(1, 2),
  ];
  expect(keys.map((key) => key >= from && key < to)).toEqual([true, true, false, false]);
});
