import { existsSync, readdirSync } from "node:fs";
import { defineConfig, type Plugin } from "rolldown";

const subpaths = readdirSync("src").map((folder) => `${folder}/index`);
const entries = ["index", "cli/main", ...subpaths].filter((entry) => existsSync(`src/${entry}.ts`));

const eager = /^node:(crypto|fs|util)$/;

/** Importing these as ES modules makes Node load all that they would load on demand, which doubles our start-up. */
const builtInsOnDemand: Plugin = {
  name: "built-ins-on-demand",
  resolveId: (id) => (eager.test(id) ? `\0${id.replace(":", "-")}.cjs` : undefined),
  load(id) {
    const name = /^\0node-(\w+)\.cjs$/.exec(id)?.[1];
    return name && `module.exports = process.getBuiltinModule("${name}");`;
  },
};

// Bundled because Node takes longer to load a hundred small modules than to run them. Dependencies stay outside.
export default defineConfig({
  input: Object.fromEntries(entries.map((entry) => [entry, `src/${entry}.ts`])),
  external: (id) => /^[^./\0]/.test(id) && !eager.test(id),
  plugins: [builtInsOnDemand],
  platform: "node",
  logLevel: "warn",
  tsconfig: "tsconfig.build.json",
  output: { dir: "dist", chunkFileNames: "chunks/[name]-[hash].js", cleanDir: true, comments: false },
});
