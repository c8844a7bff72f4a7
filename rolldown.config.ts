import { existsSync, readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, join } from "node:path";
import { defineConfig, type Plugin } from "rolldown";

const subpaths = readdirSync("src").map((folder) => `${folder}/index`);
const entries = ["index", "cli/main", ...subpaths].filter((entry) => existsSync(`src/${entry}.ts`));

const eager = /^node:(crypto|fs|util)$/;

/** CommonJS packages that require Node's modules, which fails in a user's ES module bundle unless we convert them. */
const inlined = /^(undici|cross-spawn|yaml)(\/|$)/;

/**
 * Takes Node's modules with no import or require. Importing the eager ones makes Node load all that they would load on
 * demand, which doubles our start-up.
 */
const builtInsOnDemand: Plugin = {
  name: "built-ins-on-demand",
  resolveId(id, _importer, { kind }) {
    if (eager.test(id) || (kind === "require-call" && (id.startsWith("node:") || isBuiltin(id))))
      return `\0node-${id.replace("node:", "")}.cjs`;
  },
  load(id) {
    const name = /^\0node-(.+)\.cjs$/.exec(id)?.[1];
    return name && `module.exports = process.getBuiltinModule("node:${name}");`;
  },
};

/** Those packages' licences travel with their code. */
const licences: Plugin = {
  name: "licences",
  generateBundle() {
    const folders = new Set([...this.getModuleIds()].flatMap((id) => /^.*node_modules[\\/][^\\/]+/.exec(id) ?? []));
    const texts = [...folders].sort().map((folder) => {
      const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name)) as string;
      return `# ${basename(folder)}\n\n${readFileSync(join(folder, file), "utf8")}`;
    });
    this.emitFile({ type: "asset", fileName: "THIRD-PARTY-LICENSES.md", source: texts.join("\n\n") });
  },
};

// Bundled because Node takes longer to load a hundred small modules than to run them. Other dependencies stay outside.
export default defineConfig({
  input: Object.fromEntries(entries.map((entry) => [entry, `src/${entry}.ts`])),
  external: (id, importer) =>
    /^[^./\0]/.test(id) && !isBuiltin(id) && !inlined.test(id) && !importer?.includes("node_modules"),
  plugins: [builtInsOnDemand, licences],
  platform: "node",
  logLevel: "warn",
  tsconfig: "tsconfig.build.json",
  output: { dir: "dist", chunkFileNames: "chunks/[name]-[hash].js", cleanDir: true, comments: false },
});
