import type { LanguageModelObject } from "../../core/model.ts";
import { imagesAndPdfs } from "../files.ts";
import { familyOf } from "../traits.ts";
import type { FileSupport } from "../wire.ts";

/** What we know of the package behind a model object, from the name of its provider. */
export interface Package {
  api: "messages" | "responses" | "gemini" | "bedrock" | "other";
  /** The entry of `providerOptions` that it reads. */
  namespace: string;
  modelId: string;
  family: ReturnType<typeof familyOf>;
  isV4: boolean;
}

export function packageOf({ provider, modelId, specificationVersion }: LanguageModelObject): Package {
  const about = { modelId, family: familyOf(`${provider}/${modelId}`), isV4: specificationVersion === "v4" };
  const [first = ""] = provider.split(".");
  if (provider.includes("anthropic")) return { ...about, api: "messages", namespace: "anthropic" };
  if (provider.includes("bedrock")) return { ...about, api: "bedrock", namespace: "bedrock" };
  if (first === "google") return { ...about, api: "gemini", namespace: provider.includes("vertex") ? "vertex" : first };
  return { ...about, api: provider.endsWith(".responses") ? "responses" : "other", namespace: first };
}

const geminiTypes = /^(image\/(png|jpeg|webp|heic|heif)|application\/pdf|(audio|video)\/.+)$/;

/** A package that does not know files in a result writes their bytes out as text, so only known ones are given any. */
export function fileSupportOf({ api, namespace, modelId }: Package): FileSupport {
  if (api === "gemini") return { types: geminiTypes, inResults: !/gemini-[12]|gemma/.test(modelId) };
  return { types: imagesAndPdfs, inResults: api === "messages" || (api === "responses" && namespace !== "xai") };
}
