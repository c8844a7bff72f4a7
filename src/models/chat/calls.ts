import { parseJson } from "../../core/json.ts";
import type { ToolCall } from "../../core/messages.ts";
import type { WireCall } from "./wire.ts";

/** The latest call at one index of a stream. */
interface Slot {
  call: ToolCall;
  position: number;
  /** Its name has come again since its arguments last grew: an echo, or else the start of a call just like it. */
  renamed: boolean;
}

/**
 * Joins the pieces of streamed tool calls. The index alone does not tell calls apart, since some servers put every
 * parallel call at 0; nor does the id, which others leave out or repeat; nor the name, which others echo in every piece.
 */
export class CallJoiner {
  readonly calls: ToolCall[] = [];
  readonly #slots = new Map<number, Slot>();

  /** Gives the position of the call that took the piece. A `whole` piece is a call by itself. */
  add(piece: WireCall, whole: boolean): number {
    const id = String(piece.id ?? "");
    const name = String(piece.function?.name ?? "");
    const given = piece.function?.arguments ?? "";
    const text = typeof given === "string" ? given : JSON.stringify(given);

    const index = piece.index ?? 0;
    let slot = this.#slots.get(index);
    if (whole || !slot || startsAnother(slot, id, name, text)) {
      const call = { id, name: name || (!whole && slot?.call.name) || "", arguments: text };
      slot = { call, position: this.calls.push(call) - 1, renamed: false };
      this.#slots.set(index, slot);
      return slot.position;
    }
    const { call } = slot;
    slot.renamed = text === "" && (slot.renamed || name !== "");
    call.id ||= id;
    call.name ||= name;
    // Some gateways open a call with empty braces, and then stream its real arguments.
    call.arguments = call.arguments === "{}" && text.startsWith("{") ? text : call.arguments + text;
    return slot.position;
  }
}

function startsAnother({ call, renamed }: Slot, id: string, name: string, text: string): boolean {
  if (!call.name || !(name || renamed)) return false;
  if (name && (name !== call.name || (id && call.id && id !== call.id))) return true;
  if (text === "") return name !== "" && !id && !call.id;
  if (!text.trimStart().startsWith("{") || call.arguments === "") return false;
  // A piece with no name shows that the server does not echo. Otherwise only whole JSON can tell that a call is over.
  return !name || (call.arguments.trimEnd().endsWith("}") && parseJson(call.arguments) !== undefined);
}
