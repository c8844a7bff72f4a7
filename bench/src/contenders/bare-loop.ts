// The floor: the least that a loop with a journal on disk can do. It validates, limits, retries and cancels nothing.
import { DatabaseSync } from "node:sqlite";
import { createParser } from "eventsource-parser";
import { type Dispatcher, request } from "undici";
import { LOOKUP, MODEL_ID, readPage, SUPERVISOR, WORKER } from "../scenario.ts";
import type { Team, TeamOptions } from "./team.ts";

interface Message {
  role: "assistant";
  content: string;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
}

type Agent = (input: string) => Promise<string>;

/** Gives a function that appends an entry. The entries of one turn of the event loop share a commit. */
function openJournal(): (entry: Buffer) => Promise<void> {
  const database = new DatabaseSync("journal.db");
  database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; CREATE TABLE journal (entry BLOB)");
  const insert = database.prepare("INSERT INTO journal VALUES (?)");
  let commit: Promise<void> | undefined;
  return (entry) => {
    if (!commit) {
      database.exec("BEGIN");
      commit = new Promise(setImmediate).then(() => {
        commit = undefined;
        database.exec("COMMIT");
      });
    }
    insert.run(entry);
    return commit;
  };
}

async function readStream(body: Dispatcher.ResponseData["body"], onText: (delta: string) => void): Promise<Message> {
  const message: Message = { role: "assistant", content: "" };
  const parser = createParser({
    onEvent({ data }) {
      const delta = data === "[DONE]" ? undefined : JSON.parse(data).choices[0]?.delta;
      if (delta?.content) {
        message.content += delta.content;
        onText(delta.content);
      }
      for (const { index, ...part } of delta?.tool_calls ?? []) {
        message.tool_calls ??= [];
        const call = message.tool_calls[index];
        if (call) call.function.arguments += part.function.arguments;
        else message.tool_calls[index] = part;
      }
    },
  });
  await new Promise((resolve, reject) => {
    body.on("data", (chunk) => parser.feed(chunk.toString()));
    body.on("end", resolve).on("error", reject);
  });
  return message;
}

export function createTeam({ baseURL, streamed }: TeamOptions): Team {
  const journal = openJournal();
  const closing = Buffer.from("]}");
  let onText: (delta: string) => void;

  async function callModel(parts: Buffer[]): Promise<Message> {
    const { body } = await request(`${baseURL}/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: Buffer.concat([...parts, closing]),
    });
    return streamed ? readStream(body, onText) : JSON.parse(await body.text()).choices[0].message;
  }

  /** An agent with one tool, which takes one string. */
  function agent(system: string, { name, description }: typeof LOOKUP, field: string, execute: Agent): Agent {
    const parameters = { type: "object", properties: { [field]: { type: "string" } }, required: [field] };
    const tools = [{ type: "function", function: { name, description, parameters } }];
    const empty = { model: MODEL_ID, stream: streamed, tools, messages: [{ role: "system", content: system }] };
    const opening = Buffer.from(JSON.stringify(empty).slice(0, -closing.length));

    return async (input) => {
      const parts = [opening];
      const append = (message: object): Promise<void> => {
        const bytes = Buffer.from(`,${JSON.stringify(message)}`);
        parts.push(bytes);
        return journal(bytes);
      };
      await append({ role: "user", content: input });
      while (true) {
        const message = await callModel(parts);
        await append(message);
        if (!message.tool_calls) return message.content;
        await Promise.all(
          message.tool_calls.map(async (call) => {
            const content = await execute(JSON.parse(call.function.arguments)[field]);
            await append({ role: "tool", tool_call_id: call.id, content });
          }),
        );
      }
    };
  }

  const worker = agent(WORKER.instructions, LOOKUP, "page", async (page) => readPage(page));
  const supervisor = agent(SUPERVISOR.instructions, WORKER, "task", worker);
  return (_signal, listener) => {
    onText = listener;
    return supervisor(SUPERVISOR.prompt);
  };
}
