import { secretMark } from "../core/recording.ts";
import { isSecret, isSecretName } from "../core/secrets.ts";

/** A shorter value would be found in text that has nothing to do with it. */
const shortestKnown = 8;
/** The form of a secret shows within this much of a word, and testing a longer one is slow. */
const longestSecret = 2000;

const privateKey = /-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?/g;
// No pattern takes in a quote or a backslash, so JSON stays JSON.
const word = /(?<=\\[nrt]|^|[\s"'`<>(),;\\])(?<!\\(?=[nrt]))[^\s"'`<>(),;\\]+/g;
const quotedValue = /(?<![\w-])([\w-]{1,64})(\\*["']?\s{0,4}[:=]\s{0,4}\\*["'])([^"'\\\n]{6,})/g;
const bareValue =
  /(?<![\w-])([\w-]{1,64})( {0,4}[:=] {0,4}(?:Bearer |Basic )?)(?=[^\s"'\\]{0,200}\d)([^\s"'\\,;()]{6,})/g;

/** The texts in a value that are secrets, by their name or by their form. */
export function secretsIn(value: unknown, name = "", depth = 4): string[] {
  if (typeof value === "string") return value.length >= shortestKnown && isSecret(name, value) ? [value] : [];
  if (typeof value !== "object" || value === null || depth === 0) return [];
  return Object.entries(value).flatMap(([key, inner]) => secretsIn(inner, isSecretName(name) ? name : key, depth - 1));
}

/** Takes out the secrets that are `known`, and whatever has the form of one or follows the name of one. */
export function redact(text: string, known: readonly string[]): string {
  const named = (whole: string, name: string, between: string): string =>
    // On its own, "key" is nearly always that of a map.
    isSecretName(name) && !/^keys?$/i.test(name) ? name + between + secretMark : whole;
  const spellings = known.flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)]);
  return spellings
    .reduce((rest, secret) => rest.replaceAll(secret, secretMark), text)
    .replace(privateKey, secretMark)
    .replace(quotedValue, named)
    .replace(bareValue, named)
    .replace(word, (found) =>
      !found.includes(secretMark) && isSecret("", found.slice(0, longestSecret)) ? secretMark : found,
    );
}
