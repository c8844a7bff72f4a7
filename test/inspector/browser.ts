import { accessSync, constants } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium } from "playwright-core";

function isExecutable(path: string) {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export const chromiumPath = ["chromium", "chromium-browser", "google-chrome"]
  .flatMap((name) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)))
  .find(isExecutable);

/** Kept off the network. */
export function launchBrowser(): Promise<Browser> {
  if (!chromiumPath) throw new Error("Chromium is not on PATH. Install it, as with: apt-get install chromium");
  const off = ["gpu", "quic", "background-networking", "component-update", "sync"];
  return chromium.launch({ executablePath: chromiumPath, args: off.map((feature) => `--disable-${feature}`) });
}
