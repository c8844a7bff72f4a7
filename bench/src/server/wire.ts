export interface ToolCall {
  id: string;
  name: string;
  input: Record<string, unknown>;
}

export type Reply = { text: string } | { calls: ToolCall[] };

/** How one provider's protocol writes a reply. */
export interface Wire {
  whole(reply: Reply, id: string): string;
  events(reply: Reply, id: string): string[];
}

export const INPUT_TOKENS = 1000;
export const OUTPUT_TOKENS = 200;

/** A server-sent event that also names its type in its data. */
export function event(type: string, fields: object = {}): string {
  return `event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`;
}

/** Cuts text into pieces of about a token each. */
export function deltasOf(text: string): string[] {
  return text.match(/.{1,5}/gs) ?? [];
}
