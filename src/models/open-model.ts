import type { LanguageModelObject } from "../core/model.ts";
import { asResponses, type Server } from "./servers.ts";
import type { Transport } from "./transport.ts";
import type { Wire } from "./wire.ts";
import { WireModel } from "./wire-model.ts";

// Each wire, and each provider's package, is loaded only for a model that needs it.

export async function openObject(name: string, object: LanguageModelObject): Promise<WireModel> {
  const { BridgeWire } = await import("./bridge/model.ts");
  return new WireModel(name, new BridgeWire(name, object));
}

export async function openServer(name: string, server: Server, transport: Transport): Promise<WireModel> {
  const throughPackage = async (target: Server): Promise<Wire> =>
    (await import("./bridge/providers.ts")).packageWire(name, target, transport);
  if (server.api !== "chat") return new WireModel(name, await throughPackage(server));
  const { ChatWire } = await import("./chat/model.ts");
  return new WireModel(name, new ChatWire(name, server, transport), () => throughPackage(asResponses(server)));
}
