// Finds the secrets in a tool context. That may hold whole documents, whose plain facts a result must keep.
import { byIdentity } from "../../core/by-identity.ts";
import { isLiteral } from "../../core/json.ts";
import { limits } from "../../core/limits.ts";
import { isSecret, isSecretName, shortestKnown, wordsIn } from "../../core/secrets.ts";
import type { Caller, ContextSecrets } from "../base/caller.ts";

/** Spares most names the costlier test of whether they are a secret's. */
const mayHoldSecrets = /auth|header|cookie|cred|secret|token|key|pass/i;

/** A group whose members may be secrets whatever they are called, as against `auth` or `headers`. */
const groupName = /(?:keys|tokens|secrets?|credentials?|creds|passwords|cookies)$/i;

/** Names that are also given to plain facts: a ticket's `key`, `authProvider`, or the database among `credentials`. */
const doubtfulName =
  /^keys?$|(?:^|_)(?:credentials?|creds|provider|type|method|mode|scheme|name|user|email|path|file|region|host|domain|scopes?|roles?)$/i;

/** A long run of letters and digits that is no file's name. */
const keyForm = /^(?=.*\d)(?=.*[a-z])[\w+/=.-]{16,}(?<!\.[a-z]{2,4})$/i;

/** Where to log in, and where a list goes on. */
const factName = /(?:(?:token|auth|authorization)_(?:ur[il]|endpoint)|(?:next_page|continuation)_token)$/i;

/** What a form says beside the field for a password. */
const passwordLabel = /^[a-z ]{0,40}\bpassword\b[a-z ]{0,40}[?.:]?$/i;

/** Settings lie no deeper than this. What does is more likely a document, where a name must leave no doubt. */
const settingsDepth = 3;
const certainName = /(?:^|_)(?:(?:api|access|private|secret)_?key|token|secret|password)s?$/i;
const plainWords = /\s|^\p{L}{0,15}$/u;

interface Found {
  name: string;
  text: string;
  isDeep: boolean;
  /** Whether anything that it lies in has a secret's name. */
  isHeld: boolean;
}

/** A tool may renew a key anywhere in its context, so all of that is read each time. Only what has changed is judged again. */
const judgedIn = byIdentity<object, (Found & { kind: keyof ContextSecrets | undefined })[]>(() => []);

export function secretsOf({ context, resolved }: Caller): ContextSecrets {
  const secrets: ContextSecrets = { evident: [], possible: [] };
  for (const key in context.values) addSecrets(secrets, key, context.values[key]);
  for (const key in resolved) addSecrets(secrets, key, resolved[key]);
  return secrets;
}

/** Those that the context holds now, and those that it held when the caller's tool began. */
export function secretsAroundCall(caller: Caller): ContextSecrets {
  const now = secretsOf(caller);
  const given = caller.givenSecrets;
  return given ? { evident: now.evident.concat(given.evident), possible: now.possible.concat(given.possible) } : now;
}

function addSecrets(secrets: ContextSecrets, key: string, value: unknown): void {
  const judged = typeof value === "object" && value !== null ? judgedIn(value) : [];
  let count = 0;
  visitTexts(value, key, (name, text, isDeep, isHeld) => {
    let last = judged[count];
    if (last?.name !== name || last.text !== text || last.isDeep !== isDeep || last.isHeld !== isHeld)
      last = { name, text, isDeep, isHeld, kind: kindOf({ name, text, isDeep, isHeld }) };
    judged[count++] = last;
    if (last.kind) secrets[last.kind].push(text);
  });
  judged.length = count;
}

function kindOf(found: Found): keyof ContextSecrets | undefined {
  if (!isSecret(found.name, found.text)) return found.isHeld ? "possible" : undefined;
  return isSecret("", found.text) || isNamedBeyondDoubt(found) ? "evident" : "possible";
}

function isNamedBeyondDoubt({ name, text, isDeep }: Found): boolean {
  const words = wordsIn(name);
  if (factName.test(words) || passwordLabel.test(text)) return false;
  if (isDeep) return certainName.test(words) && !plainWords.test(text);
  // A table has headers too.
  if (/headers$/i.test(words)) return /[:=]/.test(text) || keyForm.test(text);
  return !doubtfulName.test(words) || keyForm.test(text);
}

/** Gives `visit` each text that is long enough to be known again, and the name that it goes by. */
function visitTexts(
  root: unknown,
  rootName: string,
  visit: (name: string, text: string, isDeep: boolean, isHeld: boolean) => void,
): void {
  // A shallow walk is short even if it goes in circles, so the rows of a large table need not be remembered.
  const walked: { held?: Set<object>; free?: Set<object> } = {};
  const walk = (value: unknown, name: string, depth: number, wasHeld: boolean): void => {
    if (typeof value === "string" && value.length >= shortestKnown) visit(name, value, depth > settingsDepth, wasHeld);
    if (typeof value !== "object" || value === null || !isLiteral(value) || depth > limits.jsonDepth) return;
    const holds = mayHoldSecrets.test(name) && isSecretName(name);
    const isHeld = wasHeld || holds;
    if (depth >= settingsDepth) {
      const side = isHeld ? "held" : "free";
      walked[side] ??= new Set();
      if (walked[side].has(value)) return;
      walked[side].add(value);
    }
    if (Array.isArray(value)) {
      for (const inner of value) walk(inner, name, depth + 1, isHeld);
      return;
    }
    const isGroup = holds && groupName.test(name);
    for (const key in value) {
      const takesName = isGroup && !isSecretName(key) && !/_id$/i.test(wordsIn(key));
      walk((value as Record<string, unknown>)[key], takesName ? name : key, depth + 1, isHeld);
    }
  };
  walk(root, rootName, 0, false);
}
