import { messageOf } from "../core/errors.ts";
import { limits } from "../core/limits.ts";
import { ModelError } from "../core/model.ts";
import { head, oneLine } from "../core/text.ts";
import { type Complaint, type Diagnosis, diagnose } from "./complaint.ts";
import { redact, secretsOf } from "./redact.ts";
import type { Server } from "./servers.ts";

const quotedChars = 600;
const readChars = 64 * 1024;
const neverConnected = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|EHOSTUNREACH|ENETUNREACH|UND_ERR_CONNECT_TIMEOUT)$/;
const untrusted = /CERT|SELF_SIGNED|UNABLE_TO_VERIFY/;
const causes: Record<string, string> = {
  ECONNREFUSED: "the connection was refused",
  ENOTFOUND: "the host name is not known",
  EAI_AGAIN: "the host name could not be looked up",
  UND_ERR_CONNECT_TIMEOUT: "connecting timed out",
  ERR_SSL_WRONG_VERSION_NUMBER: "it does not speak https",
  EMFILE: "this process has too many open files (see ulimit -n)",
};

/** Words every failure of one model, on either wire. All text from outside passes through `#quote`. */
export class Faults {
  readonly #model: string;
  readonly #server: Server | undefined;
  readonly #secrets: () => string[];

  /** A model object has no `server` that we know of, and so only a way to find its secrets. */
  constructor(model: string, source: Server | (() => string[])) {
    this.#model = model;
    this.#server = typeof source === "function" ? undefined : source;
    this.#secrets = typeof source === "function" ? source : () => secretsOf(source);
  }

  complaint(complaint: Complaint, adapted = false): ModelError {
    const { fault, topic, words, retryAfterMs } = diagnose(complaint);
    const what = complaint.status ? `answered ${complaint.status}` : "reported an error";
    const location = complaint.headers?.location;
    const said = this.#quote(location ? `moved to ${location}` : words);
    const mend = this.#mend(topic);
    const message = `${this.#model} ${what}${said && `: ${said}`}${mend && ` (${mend})`}`;
    const mayObject = !adapted && fault !== "rate-limit" && fault !== "quota" && topic !== "key";
    return new ModelError(adapted ? "adapted" : fault, message, retryAfterMs, mayObject ? said : undefined);
  }

  /** `sent` is left out where only the error can tell whether a connection was made. */
  network(error: unknown, sent?: boolean, proxied = false): ModelError {
    const code = codeOf(error);
    const cause = causes[code] ?? this.#quote(messageOf(error));
    if (code === "UND_ERR_DESTROYED")
      return new ModelError("fatal", `The call to ${this.#model} ended because its host was closed.`);
    if (code === "UND_ERR_INVALID_ARG") return this.unusable(`could not be called: ${cause}`);
    // The provider is most likely still at work, and would bill each try.
    if (code === "UND_ERR_HEADERS_TIMEOUT") {
      return this.unusable(
        "took longer than its own fetch waits for a reply. Use host.stream, or give the model a fetch that waits longer.",
      );
    }
    if (sent ?? !(neverConnected.test(code) || untrusted.test(code))) return this.broken(cause);

    const setting = this.#server?.urlSetting ?? "the model's base URL";
    const where = `Cannot reach ${this.#model}${this.#server ? ` at ${this.#address()}` : ""}: ${cause}.`;
    if (untrusted.test(code)) {
      return new ModelError(
        "fatal",
        `${where} Check ${setting}, or name the issuer's certificate in NODE_EXTRA_CA_CERTS.`,
      );
    }
    const proxy = proxied ? " A proxy is set: check HTTPS_PROXY, HTTP_PROXY and NO_PROXY too." : "";
    return new ModelError(
      "unreachable",
      `${where} Check that the server is running, and that ${setting} is right.${proxy}`,
    );
  }

  badProxy(error: unknown): ModelError {
    return this.unusable(
      `cannot use the proxy (${messageOf(error)}). Set HTTPS_PROXY and HTTP_PROXY to addresses such as http://host:port.`,
    );
  }

  broken(cause: string): ModelError {
    return new ModelError("broken", `The reply from ${this.#model} broke off: ${this.#quote(cause)}`);
  }

  gaveUp(word: string | undefined): ModelError {
    return this.broken(word ? `it ended with "${word}"` : "it ended before the model had finished");
  }

  /** A success whose body is something else, such as a web page. */
  notAReply(body: string): ModelError {
    const said = this.#quote(diagnose({ body }).words);
    return new ModelError(
      "fatal",
      `${this.#model} sent something that is not a model's reply: ${said} (${this.#mend("address")})`,
    );
  }

  oversize(): ModelError {
    return this.unusable(`sent a reply of more than ${limits.responseBytes / 2 ** 20} MiB. Ask it for less at a time.`);
  }

  unusable(what: string): ModelError {
    return new ModelError("fatal", `${this.#model} ${this.#quote(what)}`);
  }

  #mend(topic: Diagnosis["topic"]): string {
    const server = this.#server;
    switch (topic) {
      case "key":
        if (!server) return "check the model's API key";
        return server.key ? `check ${server.keySetting}, and that it may use this model` : `set ${server.keySetting}`;
      case "quota":
        return "trying again will not help: add credit, raise the quota or use another model";
      case "address":
        return `check the model id${server ? `, and ${server.urlSetting}, which gives ${this.#address()}` : " and the base URL"}`;
      default:
        return "";
    }
  }

  #address(): string {
    return this.#quote(`${this.#server?.url.origin}${this.#server?.url.pathname}`);
  }

  /** Redacts before it cuts, so that no half of a key is left. */
  #quote(text: string): string {
    const printable = head(text, readChars).replace(/[^\P{Cc}\s]/gu, "");
    return oneLine(redact(printable, this.#secrets()).replace(/\s+/g, " "), quotedChars);
  }
}

/** The system's code for an error, which `fetch` and the AI SDK each wrap once more. */
export function codeOf(error: unknown, depth = 0): string {
  if (!(error instanceof Error) || depth > 4) return "";
  return "code" in error && typeof error.code === "string" ? error.code : codeOf(error.cause, depth + 1);
}
