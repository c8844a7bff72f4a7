import { unescape as percentDecode } from "node:querystring";
import { secretMark, withoutSecrets } from "../core/secrets.ts";
import { basicCredentials, type Server } from "./servers.ts";

/** Shorter values are placeholders such as "none", and masking them would garble ordinary words. */
const shortestSecret = 6;
const secretName = /key|token|secret|auth|pass|cookie|sig|credential/i;
const keyShapes = /\b(sk-|gsk_|xai-|hf_|AIza)[\w*.-]{8,}|(?<=\bBearer )[\w.~+/=-]{16,}|(?<=:\/\/)[^\s/@]+(?=@)/g;

export function secretsOf({ key, url, headers }: Server): string[] {
  const password = url.password || url.username;
  return [
    key ?? "",
    password,
    percentDecode(password),
    basicCredentials(url) ?? "",
    ...secretsAmong([...url.searchParams, ...Object.entries(headers)]),
  ];
}

/** The values that are named like secrets or are long enough to be one, with and without a scheme such as "Bearer". */
export function secretsAmong(fields: [name: string, value: unknown][]): string[] {
  return fields
    .map(([name, value]) => [name, String(value)] as const)
    .filter(([name, value]) => secretName.test(name) || (name !== "api-version" && value.length >= 12))
    .flatMap(([, value]) => [value, value.slice(value.indexOf(" ") + 1)]);
}

/** Masks the known secrets, and whatever else looks like a key. */
export function redact(text: string, secrets: readonly string[]): string {
  const known = secrets.filter((secret) => secret.length >= shortestSecret);
  return withoutSecrets(text, known).replace(keyShapes, secretMark);
}
