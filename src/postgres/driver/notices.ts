import type { Notice } from "../../core/store.ts";

/** A payload must be under 8,000 bytes, and a character takes up to four. */
const pieces = /.{1,1950}/gsu;

/** Numbered, since the server drops a transaction's identical payloads. The last has the number 0. */
export function toPayloads(node: string, notices: readonly Notice[]): string[] {
  const parts = notices.length > 0 ? (JSON.stringify(notices).match(pieces) ?? []) : [];
  return parts.map((part, index) => `${node} ${parts.length - 1 - index} ${part}`);
}

/** Puts other nodes' notices together again. One transaction's payloads arrive in order, with none between them. */
export function payloadReader(node: string, onNotice: (notice: Notice) => void): (payload: string) => void {
  let text = "";
  return (payload) => {
    const [header, sender, following] = /^(\w+) (\d+) /.exec(payload) ?? [];
    if (!header || sender === node) return;
    text += payload.slice(header.length);
    if (following !== "0") return;
    const whole = text;
    text = "";
    for (const notice of JSON.parse(whole)) onNotice(notice);
  };
}
