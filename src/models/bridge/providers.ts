import type { LanguageModelObject } from "../../core/model.ts";
import { Faults } from "../faults.ts";
import { basePathOf, type Server } from "../servers.ts";
import type { Transport } from "../transport.ts";
import type { Wire } from "../wire.ts";
import { fetchOver } from "./fetch.ts";
import { BridgeWire } from "./model.ts";

/** The wire to a server that is reached through an AI SDK package. Only that one package is loaded. */
export async function packageWire(name: string, server: Server, transport: Transport): Promise<Wire> {
  const faults = new Faults(name, server);
  const modelId = name.slice(name.indexOf("/") + 1);
  // Our `fetch` adds the real key. Given none at all, a package would look for one in the environment.
  const settings = {
    baseURL: server.url.origin + basePathOf(server),
    apiKey: "",
    fetch: fetchOver(transport, server, faults),
  };
  let object: LanguageModelObject;
  if (server.api === "messages") object = (await import("@ai-sdk/anthropic")).createAnthropic(settings)(modelId);
  else if (server.api === "gemini")
    object = (await import("@ai-sdk/google")).createGoogleGenerativeAI(settings)(modelId);
  else object = (await import("@ai-sdk/openai")).createOpenAI(settings)(modelId);
  return new BridgeWire(name, object, faults);
}
