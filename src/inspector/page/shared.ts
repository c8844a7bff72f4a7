// biome-ignore-all lint/style/noRestrictedImports: the package exports these too, but its entry point needs Node.
export { defaultSession } from "../../core/session.ts";
export { type StatusWord, statusWord, whyStopped } from "../../timeline/status-words.ts";
