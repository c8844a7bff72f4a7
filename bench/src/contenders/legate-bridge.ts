import { compatibleModel } from "./compatible-model.ts";
import { legateTeam } from "./legate-team.ts";
import { lookupInput } from "./lookup-input.ts";
import type { Team, TeamOptions } from "./team.ts";

export function createTeam(options: TeamOptions): Team {
  return legateTeam(options, lookupInput, { host: { model: compatibleModel(options.baseURL) } });
}
