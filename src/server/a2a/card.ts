import type { AgentCard } from "@a2a-js/sdk";
import type { Sdk } from "../../remote/sdk.ts";
import type { HandlerOptions } from "../options.ts";

/** Anyone may read it, so it says only what the application gave for it, and names no tool or agent. */
export function cardOf(sdk: Sdk, { card = {} }: HandlerOptions, endpoint: string): AgentCard {
  const { url = endpoint, name = "Agent", description = "Takes a task in words, and gives an answer." } = card;
  return sdk.AgentCard.fromJSON({
    version: "1.0.0",
    skills: [{ id: "task", name, description, tags: ["general"] }],
    ...card,
    name,
    description,
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: sdk.A2A_PROTOCOL_VERSION }],
    capabilities: { streaming: true, pushNotifications: false },
    defaultInputModes: ["text/plain", "application/json", "image/png", "image/jpeg", "application/pdf"],
    defaultOutputModes: ["text/plain"],
  });
}
