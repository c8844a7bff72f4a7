import type { FilePart } from "../core/messages.ts";
import type { ModelTraits, ProviderApi } from "../core/model.ts";

const minuteMs = 60_000;
/** A page is sent as its text and as a picture. Anthropic reckons with up to 3,000 tokens for the text. */
const pageTextTokens = 3_000;
/** For the line that gives a file's id and name, and what a provider puts around the file. */
const labelTokens = 100;

/** The family of a model, which is told by its name whichever provider or gateway serves it. */
export function familyOf(name: string): "claude" | "gpt" | "gemini" | "grok" | undefined {
  if (/claude|\banthropic\b/i.test(name)) return "claude";
  if (/gemini/i.test(name)) return "gemini";
  if (/\bgrok|^xai\//i.test(name)) return "grok";
  return /\bgpt-\d|\/o\d\b/i.test(name) ? "gpt" : undefined;
}

/** From GPT-5.6 on, OpenAI caches up to marked places, and charges for writing them. */
export function marksOpenAICache(name: string): boolean {
  const [, major = 0, minor = 0] = /\bgpt-(\d)(?:\.(\d+))?\b/i.exec(name)?.map((part) => Number(part ?? 0)) ?? [];
  return major > 5 || (major === 5 && minor >= 6);
}

/** A deployment may have any name, and then only its API tells its family. */
export function traitsOf(name: string, api?: ProviderApi): ModelTraits {
  const plain = { cacheWriteFactor: 1, reasoningOutsideCap: false, fileTokens: byImageRule(patches(28, 16_384)) };
  switch (familyOf(name) ?? (api === "messages" ? "claude" : api)) {
    case "claude":
      return {
        ...plain,
        cache: { minTokens: shortestClaudePrefix(name), ttlMs: 5 * minuteMs },
        cacheWriteFactor: 1.25,
        fileTokens: byImageRule((width, height) => Math.max(patches(28, 4_784)(width, height), area(width, height))),
      };
    case "gpt": {
      const marked = marksOpenAICache(name);
      return {
        ...plain,
        cache: { minTokens: 1_024, ttlMs: (marked ? 30 : 5) * minuteMs },
        cacheWriteFactor: marked ? 1.25 : 1,
        fileTokens: byImageRule((width, height) => openAIImage(name, width, height)),
      };
    }
    case "gemini":
      return {
        ...plain,
        cache: { minTokens: /flash/.test(name) ? 1_024 : 4_096, ttlMs: 3 * minuteMs },
        fileTokens: byImageRule(geminiImage),
      };
    case "grok":
      return { ...plain, reasoningOutsideCap: true };
    default:
      return plain;
  }
}

function shortestClaudePrefix(name: string): number {
  if (/haiku-4|opus-4[-.][56]/.test(name)) return 4_096;
  return /(opus|fable|mythos)-5|sonnet-5[-.]5/.test(name) ? 512 : 1_024;
}

type ImageRule = (width: number, height: number) => number;

/** An image of unknown size counts as the largest that is taken, and a document as a page for every 2 KB. */
function byImageRule(image: ImageRule): ModelTraits["fileTokens"] {
  return ({ mediaType, bytes, width = 8_000, height = 8_000, pages = Math.ceil(bytes / 2_048) }: FilePart) => {
    if (mediaType.startsWith("image/")) return labelTokens + image(width, height);
    return labelTokens + (mediaType === "application/pdf" ? pages * (pageTextTokens + image(952, 1_232)) : bytes);
  };
}

/** One token for each square of `side` pixels, up to the number at which the provider shrinks the image. */
function patches(side: number, most: number): ImageRule {
  return (width, height) => Math.min(most, Math.ceil(width / side) * Math.ceil(height / side));
}

/** The rule of Claude before Opus 4.7. */
function area(width: number, height: number): number {
  return Math.min(1_600, Math.ceil((width * height) / 750));
}

/** Older models count tiles of 512 pixels, and newer ones patches of 32 at a factor that depends on the model. */
function openAIImage(name: string, width: number, height: number): number {
  const tiles = patches(512, 8)(width, height);
  if (name.includes("gpt-4o-mini")) return 2_833 + 5_667 * tiles;
  const factor = /nano/.test(name) ? 2.46 : /mini/.test(name) ? 1.72 : 1.2;
  return Math.max(85 + 170 * tiles, Math.ceil(factor * patches(32, 30_000)(width, height)));
}

/** Gemini 3 gives an image 1,120 tokens by default, and earlier models 258 for each tile. */
function geminiImage(width: number, height: number): number {
  const side = Math.min(768, Math.max(256, Math.floor(Math.min(width, height) / 1.5)));
  return Math.max(1_120, 258 * patches(side, 16)(width, height));
}
