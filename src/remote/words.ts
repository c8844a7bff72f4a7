import type { Part, Task } from "@a2a-js/sdk";

/** What a remote agent said, as text. An address is named and never fetched. */
export function wordsIn(parts: readonly Part[] = []): string {
  return parts.map(wordsOfPart).join("");
}

function wordsOfPart({ content, filename, mediaType }: Part): string {
  switch (content?.$case) {
    case "text":
      return content.value;
    case "data":
      return `\n${JSON.stringify(content.value)}\n`;
    case "url":
      return `\n[A file at ${content.value}]\n`;
    case "raw":
      return /^text\/|json$/.test(mediaType)
        ? `\n${Buffer.from(content.value)}\n`
        : `\n[A file that cannot be shown: ${filename || mediaType}]\n`;
    default:
      return "";
  }
}

export function artifactsOf({ artifacts }: Task): string {
  return artifacts.map(({ parts }) => wordsIn(parts)).join("\n\n");
}

export function statusOf({ status }: Task): string {
  return wordsIn(status?.message?.parts).trim();
}
