import { errorText } from "./errors.ts";
import { stderr } from "./output.ts";
import { safeLine } from "./text.ts";

let print = (line: string): void => stderr.print(line);

export function warn(message: string): void {
  print(`warning: ${safeLine(errorText(message), 600)}`);
}

/** For a command whose screen is redrawn. */
export function printWarningsWith(printer: (line: string) => void): void {
  print = printer;
}

/** Every host tells the process of its warnings, a config file's too. They are printed here, and the rest by Node. */
export function hearWarnings(): void {
  const nodesOwn = process.listeners("warning");
  process.removeAllListeners("warning").on("warning", (warning) => {
    if (warning.name === "LegateWarning") warn(warning.message);
    else for (const listener of nodesOwn) listener(warning);
  });
}
