import type { AssistantMessage } from "../core/messages.ts";
import type { BridgeReplay } from "./bridge/collector.ts";
import type { ChatReplay } from "./chat/assembler.ts";
import type { WirePart } from "./chat/wire.ts";
import { withoutTags } from "./thinking.ts";

/** What a model thought before a reply, as far as its provider shows that. It is stored once, in the reply's replay. */
export function reasoningIn(message: AssistantMessage): string {
  const replay = message.replay as BridgeReplay | ChatReplay | undefined;
  if (!replay) return "";
  const thoughts =
    replay.wire === "chat" ? chatThoughts(replay) : replay.parts?.map((part) => "text" in part && part.text);
  return [...(thoughts ?? []), replay.preamble && withoutTags(replay.preamble)].filter(Boolean).join("\n\n");
}

function chatThoughts({ fields = {}, thinking }: ChatReplay): (string | null | undefined)[] {
  const detailed = fields.reasoning_details?.map(({ text, summary }) => text ?? summary ?? "").join("");
  const inContent = (thinking?.[0]?.thinking as WirePart[] | undefined)?.[0]?.text;
  // A server that fills several of the fields says the same in each.
  return [fields.reasoning_content || fields.reasoning || detailed, inContent];
}
