import { LegateError } from "./errors.ts";

/** A `require` that no bundler recognises. A CommonJS bundle has no `import.meta`. */
export function runtimeRequire(): NodeJS.Require {
  return process.getBuiltinModule("module").createRequire(import.meta.url ?? __filename);
}

/**
 * Loads a package from `node_modules` as the program runs, so that a bundler leaves alone what it would break, such as a
 * native addon. `folders` is all that a deployment must copy for it.
 */
export function requireInstalled<Exports>(name: string, folders = [name]): Exports {
  try {
    return runtimeRequire()(name);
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
