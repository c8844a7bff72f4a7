import { isSecret } from "../core/secrets.ts";

/** The address of a socket, which git needs to reach a remote. */
const harmless = new Set(["SSH_AUTH_SOCK"]);

/** The environment without whatever is evidently a secret, by its name, by its form, or as a copy of another. */
export function withoutSecrets(environment: NodeJS.ProcessEnv): Record<string, string> {
  const variables = Object.entries(environment).map(([name, value = ""]) => ({
    name,
    value,
    secret: !harmless.has(name) && isSecret(name, value),
  }));
  // A short value or a path can be part of PATH or HOME by chance.
  const keys = variables.filter(({ secret, value }) => secret && value.length >= 16 && !/^(?:\/|\w:\\)/.test(value));
  const open = variables.filter(({ secret, value }) => !secret && !keys.some((key) => value.includes(key.value)));
  return Object.fromEntries(open.map(({ name, value }) => [name, value]));
}
