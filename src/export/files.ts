import { textTypes } from "../content/text-types.ts";
import { type FilePart, fileLabel, type Message } from "../core/messages.ts";
import { type ExportedFile, fileDigest } from "../core/recording.ts";
import type { Store } from "../core/store.ts";
import { readFileBody } from "../store/files.ts";

/** Puts stored files into an export. */
export class StoredFiles {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** A message as a model is shown it, with a digest in the place of each file that is not text. */
  async spell(message: Message): Promise<string> {
    if (message.role === "assistant") return message.text;
    const parts = message.content.map(async (part) => {
      if (part.type === "text") return part.text;
      const bytes = await this.#read(part);
      return `${fileLabel(part).text}\n${textTypes.test(part.mediaType) ? bytes.toString() : fileDigest(bytes)}`;
    });
    return (await Promise.all(parts)).join("\n");
  }

  /** The whole file, for a test to give again. */
  async asInput(part: FilePart, clean: (text: string) => string): Promise<ExportedFile> {
    const { mediaType, name: filename } = part;
    const bytes = await this.#read(part);
    const data = textTypes.test(mediaType) ? Buffer.from(clean(bytes.toString())) : bytes;
    return { type: "file", mediaType, ...(filename && { filename }), data: data.toString("base64") };
  }

  async #read({ id }: FilePart): Promise<Buffer> {
    return Buffer.from((await this.#store.read(readFileBody, id)) ?? "", "base64");
  }
}
