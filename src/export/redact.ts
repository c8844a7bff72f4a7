import { isSecret, isSecretName, secretMark, withoutSecrets } from "../core/secrets.ts";

/** The form of a secret shows within this much of a word, and testing a longer one is slow. */
const longestSecret = 2000;

const privateKey = /-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?!-----)[^"]){0,50000}(?:-----END [A-Z ]*-----)?/g;
// No pattern takes in a quote or a backslash, so JSON stays JSON.
const word = /(?<=\\[nrt]|^|[\s"'`<>(),;\\])(?<!\\(?=[nrt]))[^\s"'`<>(),;\\]+/g;
const quotedValue = /(?<![\w-])([\w-]{1,64})(\\*["']?\s{0,4}[:=]\s{0,4}\\*["'])([^"'\\\n]{6,})/g;
const bareValue =
  /(?<![\w-])([\w-]{1,64})( {0,4}[:=] {0,4}(?:Bearer |Basic )?)(?=[^\s"'\\]{0,200}\d)([^\s"'\\,;()]{6,})/g;

/** These need no digit, unless the word after them is the name of a type. */
const wordyValue = /(passw(?:or)?d {0,4}[:=] {0,4}|Authorization: (?:Bearer|Basic) )(?!string\b|\[)[^\s"'\\,;()]{6,}/gi;

/** By itself, or after any name, as in `GITHUB=ghp_…`. */
function hasSecretForm(found: string): boolean {
  const text = found.slice(0, longestSecret);
  return isSecret("", text) || isSecret("", text.replace(/^[\w-]+[=:]/, ""));
}

/** Takes out the secrets that are `known`, and whatever has the form of one or follows the name of one. */
export function redact(text: string, known: readonly string[]): string {
  const named = (whole: string, name: string, between: string): string =>
    // On its own, "key" is nearly always that of a map.
    isSecretName(name) && !/^keys?$/i.test(name) ? name + between + secretMark : whole;
  return withoutSecrets(text, known)
    .replace(privateKey, secretMark)
    .replace(quotedValue, named)
    .replace(bareValue, named)
    .replace(wordyValue, `$1${secretMark}`)
    .replace(word, (found) => (!found.includes(secretMark) && hasSecretForm(found) ? secretMark : found));
}
