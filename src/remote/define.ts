import type { AgentCard } from "@a2a-js/sdk";
import { isRecord, parseJson } from "../core/json.ts";
import type { RemoteModelObject } from "../core/model.ts";
import { oneLine } from "../core/text.ts";
import type { AgentDefinition } from "../core/tool.ts";
import { checkConfig, type RemoteAgentConfig } from "./config.ts";
import { Gateway } from "./gateway.ts";
import { RemoteModel } from "./model.ts";
import { loadSdk, type Sdk } from "./sdk.ts";

const cardTimeoutMs = 15_000;
const longestDescription = 600;

/** Reads a remote agent's card, and makes it an ordinary agent, whose model is that remote agent. */
export async function defineRemoteAgent(config: RemoteAgentConfig): Promise<AgentDefinition> {
  checkConfig(config);
  const sdk = await loadSdk();
  const gateway = new Gateway(config);
  try {
    const card = await readCard(sdk, gateway, config.url);
    const supportedInterfaces = card.supportedInterfaces.filter(({ url }) => gateway.allows(url));
    if (supportedInterfaces.length === 0) {
      const named = card.supportedInterfaces.map(({ url }) => url).join(", ");
      throw gateway.fault(
        "fatal",
        `is served from another origin than its card. If you trust it, add it to allowedOrigins: ${named}`,
      );
    }
    const transports = [sdk.JsonRpcTransportFactory, sdk.RestTransportFactory].map(
      (Factory) => new Factory({ fetchImpl: gateway.fetch }),
    );
    const client = await new sdk.ClientFactory({ transports }).createFromAgentCard({ ...card, supportedInterfaces });
    const remote = new RemoteModel(`a2a/${config.id}`, {
      sdk,
      gateway,
      client,
      streams: !!card.capabilities?.streaming,
    });
    return {
      id: config.id,
      description: config.description ?? descriptionOf(card),
      instructions: "This agent runs in another service, under instructions of its own.",
      tools: [],
      canAsk: true,
      model: objectFor(config.id, remote),
    };
  } catch (error) {
    throw gateway.faultOf(error);
  }
}

async function readCard(sdk: Sdk, gateway: Gateway, address: string): Promise<AgentCard> {
  const { pathname } = new URL(address);
  const beneath = `${pathname.replace(/\/$/, "")}/${sdk.AGENT_CARD_PATH}`;
  const init = { headers: { "A2A-Version": sdk.A2A_PROTOCOL_VERSION }, signal: AbortSignal.timeout(cardTimeoutMs) };
  for (const path of new Set(pathname.endsWith(".json") ? [pathname] : [beneath, `/${sdk.AGENT_CARD_PATH}`])) {
    const response = await gateway.fetch(Object.assign(new URL(address), { pathname: path }), init);
    const json = parseJson(await response.text());
    if (response.ok && isRecord(json) && Array.isArray(json.supportedInterfaces)) return sdk.AgentCard.fromJSON(json);
  }
  throw gateway.fault("fatal", "has no card of A2A 1.0 at its `url`.");
}

/** A card is a stranger's text, so a model is given it short, and as a quotation. */
function descriptionOf({ description, name, skills }: AgentCard): string {
  const words = [description || name, ...skills.map((skill) => `${skill.name}: ${skill.description}`)].join(" ");
  return `A remote agent, which describes itself as ${JSON.stringify(oneLine(words, longestDescription))}`;
}

function objectFor(modelId: string, remote: RemoteModel): RemoteModelObject {
  const refuse = (): Promise<never> => Promise.reject(new Error("A remote agent can be called only as an agent."));
  return { specificationVersion: "v3", provider: "a2a", modelId, doGenerate: refuse, doStream: refuse, remote };
}
