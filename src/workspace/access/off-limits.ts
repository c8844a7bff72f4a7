import { homedir } from "node:os";
import { basename, dirname, join, parse, resolve } from "node:path";
import ignore, { type Ignore } from "ignore";
import { nestedIgnores } from "./nested-ignores.ts";
import { isPrivateKey } from "./private-keys.ts";
import { foldCase, nameWithin, realPath, tryRealPath } from "./real-path.ts";
import { type Denials, settingsFiles } from "./settings.ts";

/** Gives the reason why a name under the root is closed, if it is. */
export type WhyClosed = (name: string) => string | undefined;

export interface FileRules {
  /** Opens files that are closed as secrets or by a project's settings. Patterns as in .gitignore, from the root. */
  allowFiles?: readonly string[];
  /** Closes more files, even if `allowFiles` names them. */
  denyFiles?: readonly string[];
}

/**
 * Matches a path in which any file or folder has one of these names. Case does not count, nor do the endings that
 * Windows drops from a name, so that every disk is covered.
 */
function anyName(...names: (string | RegExp)[]): RegExp {
  const sources = names.map((name) => (typeof name === "string" ? name.replaceAll(".", "\\.") : name.source));
  return new RegExp(`(?:^|/)(?:${sources.join("|")})[. ]*(?:[/:]|$)`, "i");
}

const gitFolder = anyName(".git");
const storeFolder = anyName(".legate");
const settingsFile = anyName(...settingsFiles);
const secret = anyName(
  /\.env(?:rc)?(?:[^a-z/][^/]*)?|[^/]*\.env|\.dev\.vars(?:\.[^/]*)?/,
  /\.(?:npmrc|yarnrc(?:\.yml)?|pypirc|pgpass|my\.cnf|htpasswd|git-credentials)|[._]netrc/,
  /\.(?:vault-token|s3cfg|boto|dockercfg|terraformrc)|kubeconfig/,
  /[^/]*\.(?:pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx|keytab|ovpn|tfstate|tfvars(?:\.json)?)/,
  /id_(?:rsa|dsa|ecdsa|ed25519)(?:[_-][^/.]*)?/,
  /\.?(?:secrets?|credentials)(?:\.[\w-]+)?\.(?:json|ya?ml|toml|ini|properties)/,
  /(?:client_secret|service[_-]?account|application_default_credentials)[^/]*\.json/,
  /\.(?:ssh|gnupg|aws|azure|kube|secrets)|\.docker\/config\.json|\.config\/(?:gcloud|gh)|\.(?:gem|cargo)\/credentials/,
);
const template = /[.-](?:example|sample|template)(?:\.\w+)?$/i;
const backupEnding = /(?:~|\.(?:bak|backup|old|orig|local))$/i;

/** Which names under `root` may not be read, and which may not be changed. */
export function offLimits(
  root: string,
  { allowFiles = [], denyFiles = [] }: FileRules,
  denials: Denials[],
  store: string | undefined,
): { reading: WhyClosed; writing: WhyClosed } {
  const isStore = storeTest(root, store);
  const [isAllowed, isDenied] = [matcher(root, root, allowFiles), matcher(root, root, denyFiles)];
  const deniedBy = (kind: "read" | "write"): WhyClosed => {
    const matchers = denials.map((denial) => matcher(root, denial.folder, denial[kind]));
    return (name) => {
      const source = denials[matchers.findIndex((matches) => matches(name))]?.source;
      return source && `${nameWithin(root, source) ?? source} denies it`;
    };
  };
  const [readDenial, writeDenial] = [deniedBy("read"), deniedBy("write")];
  const nestedDenial = nestedIgnores(root);

  const reading: WhyClosed = (name) => {
    if (gitFolder.test(name)) return "it is internal to git";
    if (isStore(name)) return "it is part of Legate's store";
    if (isDenied(name)) return "the user has closed it";
    if (isAllowed(name)) return undefined;
    if (secret.test(name.replace(backupEnding, "")) && !template.test(name)) return "such files hold secrets";
    if (isPrivateKey(root, name)) return "it holds a private key";
    return readDenial(name) ?? nestedDenial(name);
  };
  const writing: WhyClosed = (name) => {
    if (isAllowed(name)) return reading(name);
    return reading(name) ?? (settingsFile.test(name) ? "it sets what agents may do" : writeDenial(name));
  };
  return { reading, writing };
}

/** Tells the store's files among the names under `root`. */
export function storeTest(root: string, store: string | undefined): (name: string) => boolean {
  // If the store's file is a link, side files lie both beside the link and beside its target.
  const paths = store ? [realPath(store), join(realPath(dirname(store)), basename(store))] : [];
  const stores = paths.flatMap((path) => nameWithin(root, path) || []).map(foldCase);
  return (name) => storeFolder.test(name) || stores.some((file) => `${foldCase(name)}-`.startsWith(`${file}-`));
}

/** Tests names under `root` against patterns that were written in `folder`. */
function matcher(root: string, folder: string, patterns: readonly string[]): (name: string) => boolean {
  if (patterns.length === 0) return () => false;
  const byPrefix = new Map<string, Ignore>();
  for (const written of patterns) {
    const [base, pattern] = anchored(folder, written.normalize());
    // A rule is matched from whichever of the two folders is the outer one.
    const [above, below] = [nameWithin(base, root), nameWithin(root, base)];
    if (above === undefined && below === undefined) continue;
    const prefix = above ? `${above}/` : "";
    const rules = byPrefix.get(prefix) ?? ignore({ allowRelativePaths: true });
    byPrefix.set(prefix, rules.add(below ? `/${below.replace(/[\\*?[]/g, "\\$&")}${pattern}` : pattern));
  }
  const groups = [...byPrefix];
  return (name) => name !== "" && groups.some(([prefix, rules]) => rules.ignores((prefix + name).normalize()));
}

/** Splits a rule that begins with `//`, `~/`, `./` or `../` into the real folder that it starts from, and the rest. */
function anchored(folder: string, pattern: string): [base: string, pattern: string] {
  const [, start, folders = "", rest = ""] = /^(\/|~|\.\.?)\/((?:[^/*?[\\]+\/(?=.))*)(.*)$/s.exec(pattern) ?? [];
  if (!start) return [folder, pattern];
  const from = start === "/" ? parse(folder).root : start === "~" ? homedir() : resolve(folder, start);
  const base = resolve(from, folders);
  return [tryRealPath(base) ?? base, `/${rest || "**"}`];
}
