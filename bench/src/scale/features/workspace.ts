import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Legate } from "../../../../dist/index.js";
import { workspaceTools } from "../../../../dist/workspace/index.js";
import { type Feature, hostOf, inTurn, timeHost, times } from "../kit.ts";
import { steps } from "../model.ts";
import { textOf } from "./tools.ts";

function hostWith(names: string[], text: string): Legate {
  const root = join("scratch", randomUUID());
  for (const name of names) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  const host = hostOf(steps());
  host.registerTools(workspaceTools({ root }));
  return host;
}

function paging(title: string, make: (chars: number) => string): Feature {
  return {
    title,
    unit: "MB",
    usual: 1,
    async measure(size) {
      const text = make(size * 1e6);
      const host = hostWith(["log"], text);
      // A file that has only just changed is read whole for every page.
      await sleep(100);
      return timeHost(host, size, async () => {
        let chars = 0;
        for (let next: object | undefined = {}; next; ) {
          const page = (await host.executeTool("read_file", { path: "log", ...next })) as string;
          const footer = /(?:\n\[Line |\[Lines ).*offset (\d+)(?:, column (\d+))?\.\]$/.exec(page);
          chars += footer?.index ?? page.length;
          next = footer ? { offset: Number(footer[1]), column: Number(footer[2] ?? 1) } : undefined;
        }
        assert.equal(chars, text.length);
      });
    },
  };
}

export const workspace: Record<string, Feature> = {
  "read-pages": paging("Page through a file of N MB", textOf),
  "read-long-line": paging("Page through one line of N MB", (chars) => "x".repeat(chars)),
  "list-pages": {
    title: "Five pages of a list of N files, each of which walks them all",
    unit: "file walked",
    usual: 3000,
    measure(size) {
      const names = times(size, (index) => `package${Math.floor(index / 50)}/file${index}.ts`);
      const host = hostWith(names, "");
      return timeHost(host, 5 * size, () =>
        inTurn(5, async (page) => {
          assert(String(await host.executeTool("list_files", { offset: page * 500 })).includes(`of ${size} files`));
        }),
      );
    },
  },
};
