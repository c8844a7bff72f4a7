import { byIdentity } from "../../core/by-identity.ts";
import { type CacheMarks, spokenParts } from "../cache-marks.ts";
import { wellFormedJson } from "../json.ts";
import type { LoadedFile, SentMessage, SentUserMessage } from "../wire.ts";

/** Base64 needs no escapes, so its megabytes never pass through `JSON.stringify`. The closing brace is left off. */
const encodeFile = byIdentity(({ id, name = `${id}.pdf`, mediaType, base64 }: LoadedFile): Buffer[] => {
  const opening = mediaType.startsWith("image/")
    ? '{"type":"image_url","image_url":{"url":'
    : `{"type":"file","file":{"filename":${wellFormedJson(name)},"file_data":`;
  return [Buffer.from(`${opening}"data:${mediaType};base64,`), Buffer.from(base64, "latin1"), Buffer.from('"}')];
});

export function hasFiles(message: SentMessage): message is SentUserMessage {
  return message.role === "user" && message.content.some(({ type }) => type === "file");
}

/** A user message with files, after its comma. Each file is encoded once, for all the steps and workers that send it. */
export function encodeFileMessage(message: SentUserMessage, marks?: CacheMarks, marker: object = {}): Buffer[] {
  const parts = spokenParts(message.content);
  const pieces = parts.flatMap((part, index) => {
    const isLast = index === parts.length - 1;
    const isMarked = marks?.has(part) || (isLast && marks?.has(message));
    const closing = Buffer.from((isMarked ? `,${JSON.stringify(marker).slice(1)}` : "}") + (isLast ? "]}" : ","));
    if (part.type === "file") return [...encodeFile(part), closing];
    return [Buffer.from(`{"type":"text","text":${wellFormedJson(part.text)}`), closing];
  });
  return [Buffer.from(',{"role":"user","content":['), ...pieces];
}
