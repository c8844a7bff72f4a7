import { unescape as percentDecode } from "node:querystring";
import { invalid } from "../core/checks.ts";
import type { ProviderApi, ProviderOptions } from "../core/model.ts";

/** Where a provider is and how to be let in, with the settings to name when either is wrong. */
export interface Server {
  api: ProviderApi;
  url: URL;
  urlSetting: string;
  key: string | undefined;
  keySetting: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
}

/** The header that carries the key in each API. */
export const keyHeaders: Record<ProviderApi, string> = {
  chat: "authorization",
  responses: "authorization",
  messages: "x-api-key",
  gemini: "x-goog-api-key",
};

/** A provider that needs no setting but its key: its API, its address, and the variables for its address and key. */
type Hosted = [api: ProviderApi, address: string, urlSetting: string, ...keySettings: [string, ...string[]]];

const hostedProviders: Record<string, Hosted> = {
  anthropic: ["messages", "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"],
  google: [
    "gemini",
    "https://generativelanguage.googleapis.com",
    "GOOGLE_GEMINI_BASE_URL",
    "GOOGLE_GENERATIVE_AI_API_KEY",
    "GEMINI_API_KEY",
  ],
  openai: ["responses", "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"],
  openrouter: ["chat", "https://openrouter.ai/api/v1", "OPENROUTER_BASE_URL", "OPENROUTER_API_KEY"],
};

export const builtInProviders: readonly string[] = [...Object.keys(hostedProviders), "ollama"].sort();

/** Reads the environment as it is now. `keyGiven` says that the caller brings a key, so that none need be set. */
export function builtInServer(provider: string, keyGiven: boolean): Server | undefined {
  if (provider === "ollama") return ollama();
  return Object.hasOwn(hostedProviders, provider) ? hosted(hostedProviders[provider] as Hosted, keyGiven) : undefined;
}

/** The same server under another key. No header is left that would carry the first key in its place. */
export function withKey(server: Server, apiKey: string): Server {
  const keySetting = "the apiKey that resolveModel gave";
  const key = headerValue(apiKey, keySetting);
  if (!key) throw invalid(`${keySetting} is empty.`);
  const { [keyHeaders[server.api]]: _, ...headers } = server.headers;
  // Azure reads its key from a header of its own.
  if ("api-key" in headers) headers["api-key"] = key;
  return { ...server, key, keySetting, headers };
}

/** The headers that let a request in, and then the server's own, which replace any of the same name. */
export function headersOf({ api, url, key, headers }: Server): Record<string, string> {
  const basic = basicCredentials(url);
  const header = keyHeaders[api];
  return {
    ...(basic && { authorization: `Basic ${basic}` }),
    ...(key && { [header]: header === "authorization" ? `Bearer ${key}` : key }),
    ...headers,
  };
}

export function basicCredentials({ username, password }: URL): string | undefined {
  return username || password ? Buffer.from(percentDecode(`${username}:${password}`)).toString("base64") : undefined;
}

/** The path before the API's own endpoint, which people often leave on an address. */
export function basePathOf({ url }: Server): string {
  return url.pathname.replace(/\/+$/, "").replace(/\/(chat\/completions|responses|messages)$/, "");
}

/** A chat-completions server's Responses API. Azure has it beside its deployments, and not under each. */
export function asResponses(server: Server): Server {
  const url = new URL(server.url);
  const azure = /^(.*\/openai)\/deployments\//.exec(url.pathname);
  if (azure) Object.assign(url, { pathname: `${azure[1]}/v1`, search: "" });
  return { ...server, api: "responses", url };
}

export function configuredServer(name: string, options: ProviderOptions): Server {
  const setting = `providers.${name}`;
  if (!/^[^\s/]+$/.test(name)) throw invalid(`"${name}" cannot name a provider. Use a name with no slash or space.`);
  if (typeof options !== "object" || options === null) {
    throw invalid(`${setting} must be an object, such as { baseURL: "http://127.0.0.1:8080/v1" }.`);
  }
  const known = ["baseURL", "api", "apiKey", "headers", "settingNames"];
  const stray = Object.keys(options).find((option) => !known.includes(option));
  if (stray) throw invalid(`${setting} has no option "${stray}". It takes: ${known.join(", ")}.`);

  const { baseURL, api = "chat", apiKey, headers = {}, settingNames } = options;
  if (!Object.hasOwn(keyHeaders, api)) {
    throw invalid(`${setting}.api must be one of: ${Object.keys(keyHeaders).join(", ")}.`);
  }
  const urlSetting = settingNames?.baseURL ?? `${setting}.baseURL`;
  const keySetting = settingNames?.apiKey ?? `${setting}.apiKey`;
  if (Object.prototype.toString.call(headers) !== "[object Object]") {
    throw invalid(`${setting}.headers must be a plain object of names and values.`);
  }
  return versioned({
    api,
    url: parseUrl(baseURL, urlSetting),
    urlSetting,
    key: apiKey === undefined ? undefined : headerValue(apiKey, keySetting) || undefined,
    keySetting,
    headers: Object.fromEntries(
      Object.entries(headers).map(([header, value]) => {
        if (!/^[\w!#$%&'*+.^`|~-]+$/.test(header))
          throw invalid(`${setting}.headers has a name that HTTP does not allow.`);
        return [header.toLowerCase(), headerValue(value, `${setting}.headers.${header}`)];
      }),
    ),
  });
}

function hosted([ownApi, address, urlSetting, ...keySettings]: Hosted, keyGiven: boolean): Server {
  const ownAddress = variable(urlSetting);
  // Nearly every server that OPENAI_BASE_URL is pointed at speaks chat completions, and it may well need no key.
  const api = ownAddress && ownApi === "responses" ? "chat" : ownApi;
  const keySetting = keySettings.find(variable) ?? keySettings[0];
  const key = keyGiven ? undefined : variable(keySetting);
  if (!key && !keyGiven && !(ownAddress && api === "chat")) {
    throw invalid(
      `${keySettings.join(" or ")} is not set. Set it to your API key, or choose a model of another provider.`,
    );
  }
  const url = parseUrl(ownAddress ?? address, urlSetting);
  return versioned({ api, url, urlSetting, key: key && headerValue(key, keySetting), keySetting, headers: {} });
}

const versions: Partial<Record<ProviderApi, string>> = { messages: "v1", gemini: "v1beta" };

/** The providers' own clients take an address without the API's version, and the AI SDK takes one with it. */
function versioned(server: Server, version = versions[server.api]): Server {
  if (!version) return server;
  const path = server.url.pathname.replace(/\/+$/, "");
  server.url.pathname = /\/v\d\w*(\/|$)/.test(path) ? path : `${path}/${version}`;
  return server;
}

/** As for Ollama itself, OLLAMA_HOST may leave out the scheme, the host or the port. */
function ollama(): Server {
  const host = (variable("OLLAMA_HOST") ?? "127.0.0.1").replace(/^:/, "127.0.0.1:");
  const bare = !host.includes("://");
  const url = parseUrl(bare ? `http://${host}` : host, "OLLAMA_HOST");
  if (bare && !/:\d+(\/|$)/.test(host)) url.port = "11434";
  if (url.hostname === "0.0.0.0") url.hostname = "127.0.0.1";
  const keySetting = "providers.ollama.apiKey";
  return versioned({ api: "chat", url, urlSetting: "OLLAMA_HOST", key: undefined, keySetting, headers: {} }, "v1");
}

function variable(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

// These two never repeat a bad value, since it may hold a secret.

function parseUrl(value: unknown, setting: string): URL {
  const url = URL.canParse(String(value)) ? new URL(String(value)) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw invalid(
    `${setting} must be an address that starts with http:// or https://, such as http://127.0.0.1:8080/v1.`,
  );
}

function headerValue(value: unknown, setting: string): string {
  if (typeof value === "string" && /^[\t -~]*$/.test(value.trim())) return value.trim();
  throw invalid(`${setting} must be one line of ASCII text. Look for a line break or a curly quote in it.`);
}
