// The one rule for what is a secret. It decides what the store never holds, and what a command never inherits.

/** Stands for a secret that was taken out of a text. A replay takes any text in its place. */
export const secretMark = "[secret]";

const secretName = new RegExp(
  [
    "SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|CONNECTION_?STRING|WEBHOOK",
    "(?:API|ACCESS|PRIV(?:ATE)?|LICENSE|SIGNING|ENCRYPTION|MASTER)KEY|TOKENS?(?:_|$)",
    "(?:^|_)(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|BEARER|COOKIES?|JWT|DSN|HEADERS|CREDS|T?OTP|PW)(?:_|$)|_PWD$",
    "(?:DATABASE|(?:^|_)DB|MONGO(?:DB)?|MYSQL|REDIS)_UR[IL]|^PG(?:HOST|PORT|USER|DATABASE|SERVICE|PASS)",
    // These come as a numbered set, which carries credentials in CI, and git fails on a part of it.
    "^GIT_CONFIG_(?:COUNT|VALUE_|PARAMETERS)",
  ].join("|"),
  "i",
);

/** A URL with a login or a key in it, a PostgreSQL address, a private key, or a token in a well-known form. */
const secretValue =
  /:\/\/[^/\s@]*:[^\s@]*@|https?:\/\/[^/\s@]+@|postgres(?:ql)?:\/\/|(?:password|pwd|(?:api_?|account|access|[?&])key|token|secret|[?&]sig|signature)=|^Bearer \S{8}|PRIVATE KEY-----|^(?:sk-|[sr]k_(?:live|test)_|whsec_|npm_|pypi-|SG\.|ya29\.|gsk_|xai-|hf_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza|AKIA|eyJ)[\w.-]{12}/i;

const providerVariable = /^(?:LEGATE|OPENAI|ANTHROPIC|OPENROUTER|GEMINI)_/;

/** Keys that name a thing, and open none. */
const plainKey =
  /(?<=^|_)(?:SORT|CACHE|PARTITION|PRIMARY|FOREIGN|PROJECT|ISSUE|PUBLIC|IDEMPOTENCY|OBJECT|ROW|LOOKUP)_KEYS?(?=_|$)/gi;

/** Reads `secretKey`, `secret-key` and `SECRET_KEY` alike. */
export function wordsIn(name: string): string {
  return name.replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Za-z])(?=\d+$)|[-. ]/g, "_");
}

export function isSecretName(name: string): boolean {
  // In capitals it is the shell's working folder.
  return name === "pwd" || providerVariable.test(name) || secretName.test(wordsIn(name).replace(plainKey, ""));
}

/** Whether a named text is evidently a secret, by its name or by its form. */
export function isSecret(name: string, value: string): boolean {
  return isSecretName(name) || secretValue.test(value);
}

/** The same for JSON, at any depth. A number of tokens is no token. */
export function holdsSecret(name: string, value: unknown): boolean {
  if (typeof value === "string") return isSecret(name, value);
  if (typeof value === "number") return isSecretName(name) && !/token/i.test(name);
  if (typeof value !== "object" || value === null) return false;
  return isSecretName(name) || Object.entries(value).some(([inner, held]) => holdsSecret(inner, held));
}

/** A shorter value would be found in text that has nothing to do with it. */
export const shortestKnown = 8;

/** The texts in a value that are secrets, by their name or by their form. */
export function secretsIn(value: unknown, name = "", depth = 4): string[] {
  if (typeof value === "string") return value.length >= shortestKnown && isSecret(name, value) ? [value] : [];
  if (typeof value !== "object" || value === null || depth === 0) return [];
  return Object.entries(value).flatMap(([key, inner]) => secretsIn(inner, isSecretName(name) ? name : key, depth - 1));
}

/** Takes these secrets out of a text, as they are and as JSON or a URL would spell them. */
export function withoutSecrets(text: string, secrets: readonly string[]): string {
  if (secrets.length === 0) return text;
  const spellings = [...new Set(secrets)].flatMap((secret) => [
    secret,
    JSON.stringify(secret).slice(1, -1),
    secret.replaceAll("/", "\\/"),
    encodeURIComponent(secret.toWellFormed()),
  ]);
  // The longest go first, since one secret may hold another.
  return [...new Set(spellings)]
    .sort((a, b) => b.length - a.length)
    .reduce((rest, secret) => rest.replaceAll(secret, secretMark), text);
}
