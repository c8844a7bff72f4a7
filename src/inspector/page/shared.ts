// biome-ignore-all lint/style/noRestrictedImports: the package's entry point needs Node, and these files do not.
export { changedLines } from "../../core/changed-lines.ts";
export { defaultSession } from "../../core/session.ts";
export { spelledOut } from "../../core/text.ts";
export { type StatusWord, statusWord, whyStopped } from "../../timeline/status-words.ts";
