import { withoutSecrets } from "../environment.ts";

/**
 * Stands in for a secret. A variable that is missing or empty would be filled from .env or by a default, and a test
 * might then wipe the wrong database. As a path, a host or an address, this value leads nowhere.
 */
export const placeholder = "/dev/null/withheld-by-legate";

/** git would refuse to start with the placeholder in these. */
const emptyValues: Record<string, string> = { GIT_CONFIG_COUNT: "0", GIT_CONFIG_PARAMETERS: "" };

export interface EnvironmentOptions {
  /** Variables that commands get on top of the host's, secret or not. */
  env?: Record<string, string | undefined>;
  /** The names of the host's variables that commands get even though they look secret. */
  passEnv?: readonly string[];
}

/** The variables that a command gets, and the names of those whose values it does not. */
export function commandEnvironment({ env = {}, passEnv = [] }: EnvironmentOptions): {
  variables: NodeJS.ProcessEnv;
  withheld: string[];
} {
  const open = withoutSecrets(process.env);
  const isGiven = (name: string): boolean => name in open || name in env || passEnv.includes(name);
  const withheld = Object.keys(process.env).filter((name) => process.env[name] && !isGiven(name));
  const standIns = Object.fromEntries(withheld.map((name) => [name, emptyValues[name] ?? placeholder]));
  return { variables: { ...process.env, ...standIns, ...env }, withheld: withheld.sort() };
}

/** The same words serve the approver and the model. */
export function withheldNote(withheld: string[]): string | undefined {
  if (withheld.length === 0) return undefined;
  return `These variables are withheld, and hold a dummy value unless the user passes them: ${withheld.join(", ")}.`;
}
