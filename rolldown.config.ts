import { existsSync, readdirSync } from "node:fs";
import { defineConfig } from "rolldown";

const subpaths = readdirSync("src").map((folder) => `${folder}/index`);
const entries = ["index", "cli/main", ...subpaths].filter((entry) => existsSync(`src/${entry}.ts`));

// Bundled because Node takes longer to load a hundred small modules than to run them. Dependencies stay outside.
export default defineConfig({
  input: Object.fromEntries(entries.map((entry) => [entry, `src/${entry}.ts`])),
  external: /^[^./\0]/,
  platform: "node",
  logLevel: "warn",
  tsconfig: "tsconfig.build.json",
  output: { dir: "dist", chunkFileNames: "chunks/[name]-[hash].js", cleanDir: true },
});
