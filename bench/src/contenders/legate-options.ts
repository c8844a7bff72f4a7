// Legate with what a product passes besides a signal: a session, a cost budget, a listener and a hook.
import { MODEL_ID } from "../scenario.ts";
import { legateTeam } from "./legate-team.ts";
import { lookupInput } from "./lookup-input.ts";
import type { Team, TeamOptions } from "./team.ts";

export function createTeam(options: TeamOptions): Team {
  let replies = 0;
  let cleared = 0;
  const team = legateTeam(options, lookupInput, {
    host: {
      modelInfo: { [`local/${MODEL_ID}`]: { inputPrice: 3, outputPrice: 15, contextWindow: 200_000 } },
      hooks: { beforeTool: () => void cleared++ },
    },
    turn: {
      sessionId: "customer",
      budget: { maxCostUsd: 10 },
    },
    listener: ({ type }) => void (type === "model-reply" && replies++),
  });
  return async (signal, onText) => {
    replies = cleared = 0;
    const answer = await team(signal, onText);
    // Every reply but an answer makes one call, and the supervisor's first makes one for each worker.
    if (cleared === 0 || replies !== cleared + 2)
      throw new Error(`${replies} replies were heard, and ${cleared} calls hooked`);
    return answer;
  };
}
