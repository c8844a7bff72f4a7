const secretName = new RegExp(
  [
    "SECRET|PASSW(?:OR)?D|PASSPHRASE|CREDENTIAL|CONNECTION_?STRING|WEBHOOK",
    "(?:API|ACCESS|PRIVATE|LICENSE)KEY|TOKENS?(?:_|$)",
    "(?:^|_)(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|BEARER|COOKIE|JWT|DSN|HEADERS)(?:_|$)|_PWD$",
    "^(?:LEGATE|OPENAI|ANTHROPIC|OPENROUTER|GEMINI)_|DATABASE_UR[IL]|^PG(?:HOST|PORT|USER|DATABASE|SERVICE|PASS)",
    // These come as a numbered set, which carries credentials in CI, and git fails on a part of it.
    "^GIT_CONFIG_(?:COUNT|VALUE_|PARAMETERS)",
  ].join("|"),
  "i",
);

/** A URL with a login or a key in it, a PostgreSQL address, a private key, or a token in a well-known form. */
const secretValue =
  /:\/\/[^/\s@]*:[^\s@]*@|https?:\/\/[^/\s@]+@|postgres(?:ql)?:\/\/|(?:password|api_?key|token)=|PRIVATE KEY-----|^(?:sk-|gsk_|xai-|hf_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AIza|AKIA|eyJ)[\w.-]{12}/i;

/** The address of a socket, which git needs to reach a remote. */
const harmless = new Set(["SSH_AUTH_SOCK"]);

/** The environment without whatever is evidently a secret, by its name, by its form, or as a copy of another. */
export function withoutSecrets(environment: NodeJS.ProcessEnv): Record<string, string> {
  const variables = Object.entries(environment).map(([name, value = ""]) => ({
    name,
    value,
    secret: !harmless.has(name) && (secretName.test(name) || secretValue.test(value)),
  }));
  // A short value or a path can be part of PATH or HOME by chance.
  const keys = variables.filter(({ secret, value }) => secret && value.length >= 16 && !/^(?:\/|\w:\\)/.test(value));
  const open = variables.filter(({ secret, value }) => !secret && !keys.some((key) => value.includes(key.value)));
  return Object.fromEntries(open.map(({ name, value }) => [name, value]));
}
