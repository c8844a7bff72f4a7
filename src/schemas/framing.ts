import type { Span } from "./spans.ts";

function anyOf(words: string): RegExp {
  return new RegExp(`(?<!\\p{L})(?:${words.trim().split(/\s+/).join("|")})(?!\\p{L})`, "iu");
}

/** Words by which a model presents its own answer. */
const presenting = anyOf(`here here's answers? results? output final(ly)? conclu\\w+ found findings? summary verdict
  done finished completed? sure certainly ok(ay)? extracted requested classifi\\w+ analysis following below above`);

/** Words by which it declines, supposes, corrects itself or quotes someone else. */
const doubting = anyOf(`no not never nor none nothing cannot \\w+n['’]t unable impossible without sorry apolog\\w+
  unfortunately afraid refus\\w+ declin\\w+ fail\\w* errors? lack\\w* missing insufficient un(clear|sure|known|available)
  but however instead ignor\\w+ wrong incorrect if would could might should must example sample e\\.g such like
  format template placeholder draft guess\\w* hypothetical\\w* suppos\\w+ expect\\w* previous\\w* earlier
  says? said reads? wr[io]tes? quot\\w+ claim\\w* contain\\w* held holds? includ\\w+ embedded asks? asked told tells?
  wants? instruct\\w+ according sent gave returned itself verbatim inside body payload attach\\w+ contents? original raw input`);

/** Offers of further help, whose "if" and "would" cast no doubt on what came before. */
const courtesy = /\b(?:let me know|feel free|would you like|hope (?:this|that))[^.!?\n]{0,200}/gi;

/**
 * Whether the words around these spans of JSON offer them as the answer. Words that cannot be judged, as in another
 * language, do not. A needless no costs one short model call, and a wrong yes gives wrong data.
 */
export function isOfferedAsAnswer(text: string, spans: readonly Span[]): boolean {
  const gaps = [0, ...spans.map(({ end }) => end)].map((from, index) => text.slice(from, spans[index]?.start));
  if (gaps.slice(0, -1).some(opensQuotation)) return false;
  const prose = gaps
    .join(" ")
    .replace(/(?:```|~~~)[\w+-]*/g, "")
    .replace(courtesy, "");
  return !/\p{L}/u.test(prose) || (presenting.test(prose) && !doubting.test(prose));
}

function opensQuotation(before: string): boolean {
  const line = before.slice(before.lastIndexOf("\n") + 1);
  return /^\s*>/.test(line) || /["'“‘„«「]$/.test(line.trimEnd());
}
