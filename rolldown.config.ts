import { existsSync, readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, join, resolve } from "node:path";
import { type CodeSplittingGroup, defineConfig, type Plugin } from "rolldown";

const subpaths = readdirSync("src").map((folder) => `${folder}/index`);
const entries = ["index", "cli/main", ...subpaths].filter((entry) => existsSync(`src/${entry}.ts`));

const eager = /^node:(fs|util)$/;

/**
 * CommonJS packages that require Node's modules, which fails in a user's ES module bundle unless we convert them, and
 * those whose many files take longer to find than to run.
 */
const inlined = /^(undici|cross-spawn|yaml|ajv|ajv-formats|eventsource-parser)(\/|$)/;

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

/** Loads `node:crypto` when one of its functions is first called. It would be a fifth of our start-up. */
const cryptoOnFirstUse: Plugin = {
  name: "crypto-on-first-use",
  resolveId: (id, _importer, { kind }) => (id === "node:crypto" && kind === "import-statement" ? "\0crypto" : null),
  load(id) {
    if (id !== "\0crypto") return null;
    return ["createHash", "hash", "randomBytes", "randomInt", "randomUUID", "timingSafeEqual"]
      .map((name) => `export const ${name} = (...input) => process.getBuiltinModule("node:crypto").${name}(...input);`)
      .join("\n");
  },
};

/** We ask undici's client for no HTTP/2 and give it no forms, whose code would double the time that it takes to load. */
const leanClient: Plugin = {
  name: "lean-client",
  resolveId: (id, importer) =>
    /undici[\\/]lib[\\/]dispatcher[\\/]/.test(importer ?? "") && /(client-h2|fetch\/body)\.js$/.test(id)
      ? "\0left-out.cjs"
      : null,
  load: (id) => (id === "\0left-out.cjs" ? "module.exports = {};" : null),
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

function group(name: string, files: string[], folder = ""): CodeSplittingGroup {
  const paths = files.map((file) => resolve("src", folder, `${file}.ts`));
  return { name, test: (id) => paths.includes(id) };
}

// Bundled because Node takes longer to load a hundred small modules than to run them. Other dependencies stay outside.
export default defineConfig({
  input: Object.fromEntries(entries.map((entry) => [entry, `src/${entry}.ts`])),
  external: (id, importer) =>
    /^[^./\0]/.test(id) && !isBuiltin(id) && !inlined.test(id) && !importer?.includes("node_modules"),
  plugins: [builtInsOnDemand, cryptoOnFirstUse, leanClient, licences],
  platform: "node",
  logLevel: "warn",
  tsconfig: "tsconfig.build.json",
  output: {
    dir: "dist",
    chunkFileNames: "chunks/[name]-[hash].js",
    cleanDir: true,
    comments: false,
    // One other character would make V8 hold the whole file at two bytes for each.
    charset: "ascii",
    // What is always loaded together is one file. A group takes its modules' imports too, unless an earlier one has.
    codeSplitting: {
      groups: [
        group("host", ["index"]),
        group(
          "wire",
          ["open-model", "cache-marks", "endings", "faults", "reported-cost", "sources", "tool-schema"],
          "models",
        ),
        group("chat", ["transport", "chat/model"], "models"),
      ],
    },
  },
});
