import { ANTHROPIC_MODEL_ID } from "../scenario.ts";
import { legateTeam } from "./legate-team.ts";
import { lookupInput } from "./lookup-input.ts";
import type { Team, TeamOptions } from "./team.ts";

/** ANTHROPIC_BASE_URL points the built-in provider at the scripted server. */
export function createTeam(options: TeamOptions): Team {
  // With no cap, Legate asks Anthropic for a stream, which would be other work than its peer's.
  return legateTeam(options, lookupInput, { host: { model: `anthropic/${ANTHROPIC_MODEL_ID}` }, maxTokens: 8192 });
}
