import { legateTeam } from "./legate-team.ts";
import type { Team, TeamOptions } from "./team.ts";

/** Shows how much of the start-up time is the application's own import of zod. */
export function createTeam(options: TeamOptions): Team {
  return legateTeam(options, { type: "object", properties: { page: { type: "string" } }, required: ["page"] });
}
