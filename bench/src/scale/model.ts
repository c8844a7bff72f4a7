import type { LanguageModelObject } from "../../../dist/index.js";

export type Call = [tool: string, input: object];
export type Reply = string | Call[];

export interface Request {
  /** The first user message. */
  task: string;
  /** The replies so far. */
  step: number;
}

export type Script = (request: Request) => Reply | Promise<Reply>;

type Prompt = { role: string; content: { text?: string }[] }[];

const usage = { inputTokens: { total: 0 }, outputTokens: { total: 10 } };

/** A scripted model in this process. Unlike the one in `legate/testing` it checks nothing, so it costs almost nothing. */
export function modelOf(script: Script): LanguageModelObject {
  async function answer({ prompt }: { prompt: Prompt }): Promise<{ content: { type: string; text?: string }[] }> {
    const task = prompt.find(({ role }) => role === "user")?.content[0]?.text ?? "";
    const step = prompt.filter(({ role }) => role === "assistant").length;
    const reply = await script({ task, step });
    if (typeof reply === "string") return { content: [{ type: "text", text: reply }] };
    const content = reply.map(([toolName, input], index) => ({
      type: "tool-call",
      toolCallId: `call_${step}_${index}`,
      toolName,
      input: JSON.stringify(input),
    }));
    return { content };
  }
  const ending = { finishReason: { unified: "stop", raw: "stop" }, usage };
  const model = {
    specificationVersion: "v3",
    provider: "scripted",
    modelId: "model",
    supportedUrls: {},
    doGenerate: async (call: { prompt: Prompt }) => ({ ...(await answer(call)), ...ending }),
    async doStream(call: { prompt: Prompt }) {
      const { content } = await answer(call);
      const parts = content.map((part) => (part.text ? { type: "text-delta", id: "text", delta: part.text } : part));
      return { stream: ReadableStream.from([...parts, { type: "finish", ...ending }]) };
    },
  };
  return model as LanguageModelObject;
}

/** Makes each step's calls in turn, and then answers. */
export function steps(...calls: Call[][]): Script {
  return ({ step }) => calls[step] ?? "Done.";
}

/** The task `Lead` follows `lead`, and every other follows `worker`. */
export function team(lead: Script, worker: Script = steps()): Script {
  return (request) => (request.task === "Lead" ? lead : worker)(request);
}

/** A model call that ends only when its run does. */
export function never(): Promise<never> {
  return new Promise(() => {});
}
