// The application whose stores are kept here. The released code ran it to make them, and today's code runs it on them.
import { Legate, type LegateOptions, type ToolDefinition } from "legate";
import { type ScriptedAnswer, type ScriptedRequest, scriptedModel, startChatServer } from "legate/testing";

/** The runs, workers and artifacts of a kept store, by their part in the story. */
type Part =
  | ("tree" | "chat" | "namedPlan" | "defaultPlan" | "namedWorker" | "defaultWorker" | "note")
  | ("leg" | "budget" | "approval" | "modelObject" | "agentModelObject" | "secret")
  | ("inTool" | "inIdempotentTool" | "pollKey" | "inModelCall" | "queued");

/** What a test needs to know of a kept store. */
export interface Manifest {
  madeAt: number;
  ids: Record<Part, string>;
}

export const longText = `${"line of the log\n".repeat(2000)}the last line`;
export const secret = "kept-out-of-the-store";

const call = (name: string, input: object = {}) => ({ toolCalls: [{ name, input }] });
const echo = ({ toolResults }: ScriptedRequest) => toolResults.map(({ text }) => text).join("\n");

/** The first reply of each scripted conversation, by its task. The second repeats what the tools gave. */
const openings: Record<string, ScriptedAnswer> = {
  "Review the log": call("reader", { task: "Read the log" }),
  "Read the log": call("look"),
  "Plan the work": {
    toolCalls: [
      { name: "tasks_create", input: { titles: ["Draft", "Send"] } },
      { name: "delegate_task", input: { task: "Count the files" } },
      { name: "fetch_log", input: {} },
    ],
  },
  "Look around": call("look"),
  "Ship it": call("deploy", { version: "1.2.3" }),
  "Say who you are": call("whoami"),
  "Take the payment": call("cashier", { task: "Charge the card" }),
  "Charge the card": call("charge"),
  "Watch the build": call("poll"),
  "Think it over": call("look"),
  "Ask the specialist": call("specialist", { task: "Give an opinion" }),
};

function reply(request: ScriptedRequest): ScriptedAnswer | string {
  const { task, step, lastText, toolResults } = request;
  // A later message of the form `name {…}` asks for that call.
  const [, name, input] = /^(\w+) (\{.*\})$/.exec(lastText) ?? [];
  if (name && input) return call(name, JSON.parse(input));
  if (toolResults.length > 0) return task === "Plan the work" && step === 1 ? "Planned." : echo(request);
  return (step === 0 && openings[task]) || `Answered: ${lastText}`;
}

/** `reach` hears of each model call and each tool call, and may hold it there for the process to be killed. */
export async function startApp(options: LegateOptions, reach: (point: string, key?: string) => unknown) {
  const script = async (request: ScriptedRequest) => {
    await reach(`${request.task} ${request.step}`);
    return reply(request);
  };
  const server = await startChatServer(script);
  const own = scriptedModel(script, { modelId: "own" });
  const special = scriptedModel(script, { modelId: "special" });
  const host = new Legate({ ...server.hostOptions, name: "app", models: { own }, approvals: "queue", ...options });

  const tool = (name: string, execute: ToolDefinition["execute"], more: Partial<ToolDefinition> = {}) =>
    host.registerTool(name, {
      description: "A tool.",
      inputSchema: { type: "object" },
      ...more,
      async execute(input, context) {
        await reach(name, context.idempotencyKey);
        return execute(input, context);
      },
    });
  tool("look", () => "All is well.");
  tool("fetch_log", () => longText);
  tool("deploy", ({ version }) => `Deployed ${version}.`, { needsApproval: true });
  tool("whoami", (_, { region, apiToken }) => `${region}, ${apiToken === secret ? "with" : "without"} the token`);
  tool("charge", () => "Charged.", { claims: () => ["card"] });
  tool("poll", () => "The build is green.", { idempotent: true });

  const agent = (id: string) => ({ id, description: "An agent.", instructions: "Work." });
  host.registerAgentTool(agent("reader"));
  host.registerAgentTool(agent("cashier"));
  host.registerAgentTool({ ...agent("specialist"), model: special });
  host.registerAgentTool(agent("stepper"), { leg: { budgetToolCalls: 1 } });
  host.registerDelegationTools();
  host.registerTaskTools();
  return { host, server, own, special };
}
