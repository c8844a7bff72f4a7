import type { LanguageModelObject } from "../../core/model.ts";
import { Faults } from "../faults.ts";
import type { Server } from "../servers.ts";
import type { Transport } from "../transport.ts";
import type { Wire } from "../wire.ts";
import { fetchOver } from "./fetch.ts";
import { BridgedModel } from "./model.ts";

/** A model of a provider that is reached through its AI SDK package. Only that one package is loaded. */
export async function providerModel(
  name: string,
  modelId: string,
  server: Server,
  transport: Transport,
): Promise<Wire> {
  const faults = new Faults(name, server);
  const { origin, pathname } = server.url;
  const settings = {
    baseURL: origin + pathname,
    apiKey: server.key ?? "",
    headers: server.headers,
    fetch: fetchOver(transport, server, faults),
  };
  let object: LanguageModelObject;
  if (server.api === "messages") object = (await import("@ai-sdk/anthropic")).createAnthropic(settings)(modelId);
  else if (server.api === "gemini")
    object = (await import("@ai-sdk/google")).createGoogleGenerativeAI(settings)(modelId);
  else object = (await import("@ai-sdk/openai")).createOpenAI(settings)(modelId);
  return new BridgedModel(name, object, faults);
}
