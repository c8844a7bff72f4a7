import type { AgentCard } from "@a2a-js/sdk";
import { isRecord, parseJson } from "../../core/json.ts";
import { loadSdk, type Sdk } from "../../remote/sdk.ts";
import { readBody } from "../body.ts";
import { refuse } from "../errors.ts";
import type { Client } from "../options.ts";
import type { Service } from "../service.ts";
import { eventStream, eventsText } from "../sse.ts";
import { cardOf } from "./card.ts";
import { Tasks } from "./tasks.ts";

/** A2A 1.0 over JSON-RPC. The SDK reads and writes the protocol, and the tasks behind it are runs in the store. */
export class A2aEndpoint {
  readonly #service: Service;
  readonly #path: string;
  #sdk: Promise<Sdk> | undefined;

  constructor(service: Service, path: string) {
    this.#service = service;
    this.#path = path;
  }

  async card(request: Request): Promise<Response> {
    const sdk = await this.#load();
    return Response.json(sdk.AgentCard.toJSON(this.#cardFor(sdk, request)));
  }

  async call(request: Request, client: Client): Promise<Response> {
    const sdk = await this.#load();
    const text = await readBody(this.#service, request);
    const body = parseJson(text);
    const failure = (error: unknown): object => ({
      jsonrpc: "2.0",
      id: isRecord(body) ? (body.id ?? null) : null,
      error: sdk.toJsonRpcError(tasks.forClient(error)),
    });
    const card = this.#cardFor(sdk, request);
    const tasks = new Tasks(sdk, this.#service, client, card);
    try {
      const context = new sdk.ServerCallContext({ requestedVersion: request.headers.get("a2a-version") ?? undefined });
      sdk.validateVersion(context.requestedVersion, card, "JSONRPC");
      const answer = await new sdk.JsonRpcTransportHandler(tasks).handle(isRecord(body) ? body : text, context);
      if (!(Symbol.asyncIterator in answer)) return Response.json(answer);
      // A refusal comes as plain JSON, before any stream begins.
      const first = await answer.next();
      return eventStream(pieces(first.value, answer, failure), () => tasks.leave());
    } catch (error) {
      return Response.json(failure(error));
    }
  }

  #cardFor(sdk: Sdk, request: Request): AgentCard {
    return cardOf(sdk, this.#service.options, new URL(this.#path, request.url).href);
  }

  #load(): Promise<Sdk> {
    this.#sdk ??= loadSdk().catch((error) => {
      this.#service.report(error);
      throw refuse(501, "This server does not speak A2A.");
    });
    return this.#sdk;
  }
}

async function* pieces(
  first: unknown,
  rest: AsyncIterable<unknown>,
  failure: (error: unknown) => object,
): AsyncGenerator<string, void> {
  yield eventsText([first]);
  try {
    for await (const event of rest) yield eventsText([event]);
  } catch (error) {
    yield `event: error\n${eventsText([failure(error)])}`;
  }
}
