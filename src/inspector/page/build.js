import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

const preactLicense = readFileSync(new URL("LICENSE", import.meta.resolve("preact/package.json")), "utf8");

await build({
  absWorkingDir: fileURLToPath(new URL(".", import.meta.url)),
  entryPoints: ["main.tsx", "style.css", "index.html", "icon.svg"],
  outdir: "../../../dist/inspector/page",
  loader: { ".html": "copy", ".svg": "copy" },
  footer: { js: `/*! Includes Preact.\n\n${preactLicense}*/` },
  format: "esm",
  bundle: true,
  minify: true,
});
