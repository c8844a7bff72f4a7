import { type FilePart, filesIn, type Message } from "../core/messages.ts";
import type { ModelFault } from "../core/model.ts";

const aboutImages = /\bimages?\b|image_url|input_image|\bvision|multi-?modal/i;
const aboutDocuments = /\b(pdfs?|files?|documents?)\b|input_file|file_data/i;
const aboutContent = /content(\[\d*\]|\.\d+)?[. ]type|(media|mime).?type|content\W* must be a string|message format/i;
const lacksAbility =
  /(not|n't) support|unsupported|only supported|no endpoints|not an? multi|unknown variant|must be a string/i;
const faultsOneFile =
  /\b(size|large|exceeds?|dimensions?|corrupt|decod|process|uploaded|pages|password|format|mime|media)/i;
const keptIds = 1_000;

const isImage = (file: FilePart): boolean => file.mediaType.startsWith("image/");

/** What one model has refused to be shown: a whole kind of file, or one file. */
export class FileRefusals {
  readonly #kinds = new Set<"image" | "document">();
  /** Files that were refused when there was no other to blame. */
  readonly #ids = new Set<string>();
  /** Files that were refused together, which only their own conversation goes without. */
  readonly #suspects = new WeakSet<FilePart>();

  /** Why a file is not to be sent, in words for the model. */
  of(file: FilePart): string | undefined {
    if (this.#kinds.has(isImage(file) ? "image" : "document")) return "you cannot take this type of file";
    return this.#ids.has(file.id) || this.#suspects.has(file) ? "your provider refused it" : undefined;
  }

  /** True if the refusal is about some of the files that were `sent`, which are left out from now on. */
  learn(refusal: string, fault: ModelFault, sent: FilePart[], messages: readonly Message[]): boolean {
    const blamed = blamedAmong(sent, refusal);
    const [first] = blamed;
    if (!first) return false;
    if (lacksAbility.test(refusal) && !faultsOneFile.test(refusal)) {
      this.#kinds.add(isImage(first) ? "image" : "document");
      return true;
    }
    if (fault !== "fatal") return false;

    // The files before the model's last reply have most likely been taken once already.
    const latest = new Set(filesIn(messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1)));
    const suspects = blamed.some((file) => latest.has(file)) ? blamed.filter((file) => latest.has(file)) : blamed;
    for (const file of suspects) this.#suspects.add(file);
    if (sent.length === 1) {
      if (this.#ids.size === keptIds) this.#ids.clear();
      this.#ids.add(first.id);
    }
    return true;
  }
}

/** Where the words could mean either kind, documents go first, since fewer servers take them. */
function blamedAmong(sent: FilePart[], refusal: string): FilePart[] {
  const images = sent.filter(isImage);
  const documents = sent.filter((file) => !isImage(file));
  const isGeneral = aboutContent.test(refusal) && !aboutImages.test(refusal);
  if (documents.length > 0 && (isGeneral || aboutDocuments.test(refusal))) return documents;
  if (images.length > 0 && (isGeneral || aboutImages.test(refusal))) return images;
  // A text-only model may call any file multimodal input.
  return /multi-?modal/i.test(refusal) ? documents : [];
}
