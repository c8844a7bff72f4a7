import type { Session } from "legate";
import type { ScriptedRequest } from "legate/testing";

/** The latest user message, which a turn of a conversation has to answer. */
export const latestIn = ({ messages }: ScriptedRequest) =>
  messages.findLast(({ role }) => role === "user")?.text as string;

/** The words of each message in a session's conversation, or else the kind of its parts. */
export async function transcriptOf(chat: Session) {
  return (await chat.messages()).map(({ content }) =>
    typeof content === "string"
      ? content
      : content.map((part) => (part.type === "text" ? part.text : part.type)).join(),
  );
}
