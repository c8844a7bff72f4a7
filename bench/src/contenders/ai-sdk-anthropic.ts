import { createAnthropic } from "@ai-sdk/anthropic";
import { ANTHROPIC_MODEL_ID } from "../scenario.ts";
import { aiSdkTeam } from "./ai-sdk-team.ts";
import type { Team, TeamOptions } from "./team.ts";

export function createTeam(options: TeamOptions): Team {
  return aiSdkTeam(options, createAnthropic({ baseURL: options.baseURL })(ANTHROPIC_MODEL_ID));
}
