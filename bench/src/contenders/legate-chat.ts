import { Legate } from "../../../dist/index.js";
import { createHandler } from "../../../dist/server/index.js";
import { API_KEY, MODEL_ID, WORKER } from "../scenario.ts";
import { chatTeam } from "./chat-team.ts";
import type { Team, TeamOptions } from "./team.ts";

export function createTeam({ baseURL, workers }: TeamOptions): Team {
  const host = new Legate({ model: `local/${MODEL_ID}`, providers: { local: { baseURL, apiKey: API_KEY } } });
  const chat = { systemPrompt: WORKER.instructions };
  return chatTeam(workers, createHandler(host, { authorize: () => ({ account: "acme" }), chat }));
}
