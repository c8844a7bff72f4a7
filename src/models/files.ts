import { textTypes } from "../content/text-types.ts";
import { type FilePart, fileLabel, filesIn, type Message } from "../core/messages.ts";
import type { ModelRequest } from "../core/model.ts";
import type { FileRefusals } from "./file-refusals.ts";
import type { FileSupport, SentMessage, SentPart } from "./wire.ts";

/** The types that chat completions, Responses and Messages all take. */
export const imagesAndPdfs = /^(image\/(png|jpeg|gif|webp)|application\/pdf)$/;

/** Steps and workers that send the same file share one copy. It is held weakly, so a run that waits keeps none. */
const loaded = new WeakMap<FilePart, Promise<SentPart> | WeakRef<SentPart>>();

async function load(file: FilePart, { readFile }: ModelRequest): Promise<SentPart> {
  if (!readFile) throw new Error("The request has a file, and no way to read it.");
  const known = loaded.get(file);
  const loading =
    (known instanceof WeakRef ? known.deref() : known) ??
    readFile(file.id).then((base64): SentPart => {
      if (!textTypes.test(file.mediaType)) return { ...file, base64 };
      return { type: "text", text: Buffer.from(base64, "base64").toString() };
    });
  if (!(loading instanceof Promise)) return loading;
  loaded.set(file, loading);
  const part = await loading.finally(() => loaded.delete(file));
  loaded.set(file, new WeakRef(part));
  return part;
}

/**
 * The messages as a model is shown them, and the files that go with them. Each file follows a line with its id, by
 * which the model can pass it on. A file that the model cannot take leaves only that line, which then says so.
 */
export async function presentFiles(
  history: readonly Message[],
  request: ModelRequest,
  support: FileSupport,
  refusals: FileRefusals,
): Promise<{ messages: SentMessage[]; files: FilePart[] }> {
  const files: FilePart[] = [];
  const present = async (file: FilePart): Promise<SentPart[]> => {
    const isText = textTypes.test(file.mediaType);
    const obstacle = support.types.test(file.mediaType) ? refusals.of(file) : "you cannot take this type of file";
    if (obstacle && !isText) return [fileLabel(file, `, ${file.mediaType}. It is not shown, since ${obstacle}.`)];
    if (!isText) files.push(file);
    return [fileLabel(file), await load(file, request)];
  };

  const messages = await Promise.all(
    history.map(async (message) => {
      if (message.role === "assistant" || filesIn([message]).length === 0) return message as SentMessage;
      const parts = await Promise.all(message.content.map((part) => (part.type === "file" ? present(part) : part)));
      return { ...message, content: parts.flat() };
    }),
  );
  return { messages: movedOutOfResults(messages, support), files };
}

/** Nothing may come between a reply's results, so the files that they cannot hold follow the last of them. */
function movedOutOfResults(messages: SentMessage[], { inResults }: FileSupport): SentMessage[] {
  const moved: SentPart[] = [];
  return messages.flatMap((message, index): SentMessage[] => {
    if (message.role !== "tool") return [message];
    let result = message;
    const files = message.content.filter((part) => part.type === "file");
    if (files.length > 0 && (!inResults || message.isError)) {
      moved.push(...files.flatMap((file) => [fileLabel(file), file]));
      result = { ...message, content: message.content.filter((part) => part.type === "text") };
    }
    if (moved.length === 0 || messages[index + 1]?.role === "tool") return [result];
    return [result, { role: "user", content: moved.splice(0) }];
  });
}
