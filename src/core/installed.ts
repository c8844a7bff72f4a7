import { LegateError } from "./errors.ts";

/**
 * Loads a package from `node_modules` as the program runs. A bundler sees no import here, so it leaves alone what it
 * would break, such as a native addon. `folders` is all that a deployment must copy for it.
 */
export function requireInstalled<Exports>(name: string, folders = [name]): Exports {
  // A CommonJS bundle has no `import.meta`.
  const require = process.getBuiltinModule("module").createRequire(import.meta.url ?? __filename);
  try {
    return require(name);
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== "MODULE_NOT_FOUND") throw cause;
    const globs = folders.map((folder) => `"./node_modules/${folder}/**"`).join(", ");
    throw new LegateError(
      "invalid-input",
      `The package ${name} cannot be bundled, and is not installed beside this program. For Next.js, add this line to ` +
        `next.config: outputFileTracingIncludes: { "/**": [${globs}] }. Otherwise install it where the bundle runs.`,
      { cause },
    );
  }
}
