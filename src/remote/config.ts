import { either, invalid, is, listOf, recordOf, shape } from "../core/checks.ts";

type HeaderValues = Record<string, string>;

/** An agent that another service offers over A2A. */
export interface RemoteAgentConfig {
  /** Its name here, which is also its tool's. */
  id: string;
  /** The service's address, or that of its card. */
  url: string;
  /** Sent with every request, and never stored. A function is asked each time, so it can renew a token. */
  headers?: HeaderValues | (() => HeaderValues | PromiseLike<HeaderValues>);
  /** Tells a calling model when to use it. Default: what its card says. */
  description?: string;
  /** Where its card may send requests, and so `headers`, besides the origin of `url`. */
  allowedOrigins?: readonly string[];
}

const checkShape = shape(
  {
    id: is.key,
    url: is.task,
    headers: either("an object or a function", "object", "function"),
    description: is.task,
    allowedOrigins: listOf(is.key),
  },
  { required: ["id", "url"] },
);

export function checkConfig(config: RemoteAgentConfig): void {
  checkShape(config, "The remote agent");
  if (typeof config.headers === "object") recordOf(is.text)(config.headers, "The remote agent.headers");
  for (const address of [config.url, ...(config.allowedOrigins ?? [])]) {
    const url = URL.canParse(address) ? new URL(address) : undefined;
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password)
      throw invalid(`The remote agent "${config.id}" needs http: or https: addresses, with any login in \`headers\`.`);
  }
}
