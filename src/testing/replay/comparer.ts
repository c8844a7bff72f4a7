import type { ExportedTree } from "../../core/recording.ts";
import { secretMark } from "../../core/secrets.ts";

/** Figures in the runtime's own results that differ from one execution to the next. */
const measured = /(?<=(?:durationMs|sizeBytes|[cC]ostUsd|SavedUsd)\\*": ?)[\d.e-]+|(?<=spawnedAt\\*":)[^}]*/g;
/** What the runtime puts before a recorded failure when the replay gives it again. */
const ownPrefix = "scripted/replay answered 400: ";
const idForm = /(?<![\w-])(?:[\da-z]{16}|file_[\da-f]{16}|w\d+)(?!\w)/;
const anyId = new RegExp(idForm, "g");
const leadingId = new RegExp(`^${idForm.source}`);
const changeable = new RegExp(`(${idForm.source}|${secretMark.replace(/\W/g, "\\$&")})`);

/** Tells whether a text is the recorded one, although ids, timings and secrets are new. It learns the new ids as it goes. */
export class TextComparer {
  readonly #recordedIds: Set<string | undefined>;
  readonly #newIds = new Map<string, string>();
  readonly #ignored: RegExp[];

  constructor({ runs }: ExportedTree, ignore: readonly RegExp[]) {
    this.#recordedIds = new Set(runs.flatMap(({ runId, workerId }) => [runId, workerId]));
    this.#ignored = [measured, ...ignore.map((pattern) => new RegExp(pattern, `${pattern.flags.replace("g", "")}g`))];
  }

  /** Gives the recorded text and the new one, which are equal if they are alike, and the ids that this would mean. */
  compare(recorded: string, actual: string): { recorded: string; actual: string; ids: [string, string][] } {
    // Literal text is at the even places, and what may have changed is at the odd ones.
    const pieces = this.#withoutIgnored(recorded).split(changeable);
    const ids: [string, string][] = [];
    let rest = this.#withoutIgnored(actual.replaceAll(ownPrefix, ""));
    let alike = "";
    for (const [index, piece] of pieces.entries()) {
      let taken = piece;
      if (index % 2 === 1 && piece === secretMark) {
        const next = pieces[index + 1] || pieces[index + 2];
        taken = next ? rest.slice(0, Math.max(0, rest.indexOf(next, 1))) : rest;
      } else if (index % 2 === 1 && (this.#recordedIds.has(piece) || piece.startsWith("file_"))) {
        taken = this.#newIds.get(piece) ?? leadingId.exec(rest)?.[0] ?? piece;
        ids.push([piece, taken]);
      }
      if (!rest.startsWith(taken))
        return { recorded: alike + this.renew(pieces.slice(index).join("")), actual: alike + rest, ids: [] };
      // A secret stays out of the difference too.
      alike += piece === secretMark ? piece : taken;
      rest = rest.slice(taken.length);
    }
    return { recorded: alike, actual: alike + rest, ids };
  }

  isAlike(recorded: string, actual: string): boolean {
    const compared = this.compare(recorded, actual);
    return compared.recorded === compared.actual;
  }

  /** Equal for texts that are alike, unless the recorded one had a secret. */
  keyOf(text: string): string {
    return this.#withoutIgnored(text).replace(anyId, "…");
  }

  learn(ids: [string, string][]): void {
    for (const [recorded, actual] of ids) this.#newIds.set(recorded, actual);
  }

  /** Puts the new ids into a recorded text, so that a reply names the workers and reports that exist now. */
  renew(text: string): string {
    return text.replace(anyId, (id) => this.#newIds.get(id) ?? id);
  }

  #withoutIgnored(text: string): string {
    return this.#ignored.reduce((rest, ignored) => rest.replace(ignored, "…"), text);
  }
}
