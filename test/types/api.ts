// Never run: types.test.ts has the compiler check it.
import { type } from "arktype";
import {
  type AgentRunStatus,
  type ChecklistToolResult,
  type DelegateCollectRequest,
  type DelegateCollectResult,
  type DelegateHandle,
  type DelegateSpawnOptions,
  type GenerateResult,
  isRefusal,
  Legate,
  type Refusal,
  runWithNestedDelegationDepth,
} from "legate";
import { workspaceTools } from "legate/workspace";
import * as v from "valibot";
import { expectTypeOf } from "vitest";
import { z } from "zod";

const host = new Legate();
const description = "A tool.";

host.registerTool("zod", {
  description,
  inputSchema: z.object({ count: z.number().default(1), day: z.string().transform((text) => new Date(text)) }),
  needsApproval: ({ count }) => count > 1,
  claims: ({ day }) => [day.toISOString()],
  execute(input, context) {
    expectTypeOf(input).toEqualTypeOf<{ count: number; day: Date }>();
    expectTypeOf(context).toExtend<{
      sessionId: string;
      agentDepth: number;
      runId: string;
      abortSignal: AbortSignal;
    }>();
    expectTypeOf(context.tenant).toBeUnknown();
  },
});
host.registerTool("valibot", {
  description,
  inputSchema: v.object({ path: v.string() }),
  execute: (input) => expectTypeOf(input).toEqualTypeOf<{ path: string }>(),
});
host.registerTool("arktype", {
  description,
  inputSchema: type({ path: "string" }),
  execute: (input) => expectTypeOf(input).toEqualTypeOf<{ path: string }>(),
});
host.registerTool("json", {
  description,
  inputSchema: { type: "object" },
  execute: ({ path }: { path: string }) => path,
});
host.registerTool("mismatch", {
  description,
  inputSchema: z.object({ count: z.number() }),
  // @ts-expect-error The schema says otherwise.
  execute: ({ count }: { count: string }) => count,
});

host.registerTools({
  count: {
    description,
    inputSchema: z.object({ count: z.number() }),
    execute: (input) => expectTypeOf(input).toEqualTypeOf<{ count: number }>(),
  },
  path: {
    description,
    inputSchema: v.object({ path: v.string() }),
    needsApproval: ({ path }) => path.startsWith("/"),
    execute: (input, { runId }) => expectTypeOf({ ...input, runId }).toEqualTypeOf<{ path: string; runId: string }>(),
  },
  json: { description, inputSchema: { type: "object" }, execute: ({ path }: { path: string }) => path },
});
host.registerTools({
  mismatch: {
    description,
    inputSchema: z.object({ count: z.number() }),
    // @ts-expect-error The schema says otherwise.
    execute: ({ count }: { count: string }) => count,
  },
});
// @ts-expect-error It has nothing to execute.
host.registerTools({ idle: { description, inputSchema: z.object({}) } });
host.registerTools(workspaceTools({ root: "." }));

const sum = await host.executeTool<number>("sum");
expectTypeOf(sum).toEqualTypeOf<number | Refusal>();
if (!isRefusal(sum)) expectTypeOf(sum).toBeNumber();

const scout = { id: "scout", description, instructions: "Look." };
const extracting = { ...scout, extraction: { schema: z.object({ files: z.array(z.string()) }) } };
expectTypeOf((await host.runIsolatedAgent(extracting, "Go")).data).toEqualTypeOf<{ files: string[] } | undefined>();
expectTypeOf((await host.runIsolatedAgent(scout, "Go")).data).toBeUnknown();
const { name } = host.registerAgentTool(extracting);
expectTypeOf(name).toExtend<string>();
for await (const { data } of host.delegateEach({ task: "Go", items: [], agent: name }))
  expectTypeOf(data?.files).toEqualTypeOf<string[] | undefined>();
expectTypeOf((await host.delegateEach({ task: "Go", items: [], agent: "scout" }).result)[0]?.data).toBeUnknown();
const sized = { ...extracting, inputSchema: z.object({ topic: z.string(), depth: z.number().default(1) }) };
expectTypeOf((await host.runIsolatedAgent(sized, { topic: "Bees" })).data?.files).toEqualTypeOf<string[] | undefined>();
host.runIsolatedAgent(scout, { any: "object" });
host.runIsolatedAgent({ ...scout, inputSchema: { type: "object" } }, { any: "object" });
// @ts-expect-error A topic is text.
host.runIsolatedAgent(sized, { topic: 7 });
// @ts-expect-error It needs a topic.
host.runIsolatedAgent(sized, { depth: 2 });
host.registerAgentTool({ ...sized, needsApproval: ({ depth }) => expectTypeOf(depth).toBeNumber() });
expectTypeOf<AgentRunStatus>().toEqualTypeOf<"completed" | "partial" | "in_progress" | "insufficient_data" | "error">();

expectTypeOf(host.spawnDelegate).toEqualTypeOf<(options: DelegateSpawnOptions) => Promise<DelegateHandle>>();
expectTypeOf(host.collectDelegates).toEqualTypeOf<
  (request?: DelegateCollectRequest) => Promise<DelegateCollectResult>
>();
expectTypeOf(await host.getChecklist()).toEqualTypeOf<ChecklistToolResult>();
expectTypeOf(await runWithNestedDelegationDepth(() => host.generate("Go"))).toEqualTypeOf<GenerateResult>();

for await (const event of host.stream({ input: { text: "Go" } })) {
  if (event.type === "text-delta") expectTypeOf(event.text).toBeString();
  // @ts-expect-error Only some events have text.
  else event.text;
}

// @ts-expect-error A misspelt option.
host.generate({ input: "Go", maxStep: 3 });
// @ts-expect-error There is no such mode.
host.collectDelegates({ mode: "first" });
