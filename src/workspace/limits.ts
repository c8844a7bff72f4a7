const MiB = 1024 * 1024;

/** The sizes at which the workspace pages or refuses. docs/guides/workspace.md and docs/guides/agent-files.md state them. */
export const workspaceLimits = {
  /** With its footer, a page stays under the size at which the host banks a tool result. */
  pageChars: 28_000,
  fileBytes: 32 * MiB,
  pathChars: 4_096,
  linkHops: 40,
  listedFiles: 500,
  shownMatches: 100,
  matchColumns: 300,
  matchOffset: 10_000,
  patternChars: 4_096,
  globChars: 512,
  ripgrepBytes: 128 * MiB,
  ripgrepMs: 60_000,
  rememberedReads: 20_000,
  indexedFiles: 128,
  commandChars: 30_000,
  commandMs: 120_000,
  longestCommandMs: 1_800_000,
  commandOutputChars: 24_000,
  settingsBytes: MiB,
  agentFileBytes: MiB,
  frontMatterChars: 64 * 1024,
  frontMatterDepth: 200,
  agentFolderEntries: 20_000,
} as const;
