import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const preactLicense = readFileSync(new URL("LICENSE", import.meta.resolve("preact/package.json")), "utf8");

const { outputFiles } = await build({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"],
  outdir: "../../../dist/inspector/page",
  loader: { ".html": "copy", ".svg": "copy" },
  footer: { js: `/*! Includes Preact.\n\n${preactLicense}*/` },
  format: "esm",
  bundle: true,
  minify: true,
  write: false,
});

// An inspector may be serving these files meanwhile, so each appears whole.
for (const { path, contents } of outputFiles) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(`${path}.${process.pid}`, contents);
  renameSync(`${path}.${process.pid}`, path);
}
