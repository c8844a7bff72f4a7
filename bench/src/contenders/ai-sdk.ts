import { aiSdkTeam } from "./ai-sdk-team.ts";
import { compatibleModel } from "./compatible-model.ts";
import type { Team, TeamOptions } from "./team.ts";

export function createTeam(options: TeamOptions): Team {
  return aiSdkTeam(options, compatibleModel(options.baseURL));
}
