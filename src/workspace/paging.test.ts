import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { workspaceTools } from "legate/workspace";
import { expect, it, onTestFinished, vi } from "vitest";

/** The clock stands `ageMs` after the file was written. */
function fileOf(content: string | Buffer, ageMs = 10_000) {
  const root = fs.mkdtempSync(join(tmpdir(), "legate-paging-"));
  const path = join(root, "log");
  fs.writeFileSync(path, content);
  vi.setSystemTime(fs.statSync(path).ctimeMs + ageMs);
  onTestFinished(() => {
    vi.useRealTimers();
    vi.restoreAllMocks();
    fs.rmSync(root, { recursive: true });
  });
  const tools = workspaceTools({ root, write: true });
  const context = { runId: "run", sessionId: "s", rootSessionId: "s", agentDepth: 0, idempotencyKey: "k" };
  const call = async (name: string, input: object) =>
    String(await tools[name]?.execute({ path: "log", ...input }, { ...context, abortSignal: AbortSignal.any([]) }));
  return { root, path, call, read: (page = {}) => call("read_file", page) };
}

const numbered = Array.from({ length: 100_000 }, (_, n) => `line ${n + 1}\n`).join("");
const line = (offset: number) => ({ offset, limit: 1 });

/** Stands for a disk whose clock has not ticked, or a change through a memory map: the times do not move. */
async function freezeTimes(path: string) {
  const handle = await fs.promises.open(path);
  vi.spyOn(Object.getPrototypeOf(handle), "stat").mockResolvedValue(await handle.stat());
  await handle.close();
}

it.skipIf(!fs.existsSync("/proc/self/io"))("reads little more than the page for a later page", async () => {
  const bytesRead = () => Number(/rchar: (\d+)/.exec(fs.readFileSync("/proc/self/io", "utf8"))?.[1]);
  const { read } = fileOf(numbered);
  await read();
  const before = bytesRead();
  expect(await read({ offset: 50_000 })).toMatch(/^line 50000\n/);
  expect(bytesRead() - before).toBeLessThan(numbered.length / 5);
});

it("gives the text of the whole file, wherever its blocks end", async () => {
  const pieces = ["é", "😀", "\n", "a\r\n", "\uFEFF", "words in a line\n"].map((text) => Buffer.from(text));
  const run = fc.tuple(fc.constantFrom(...pieces, Buffer.of(0x80), Buffer.of(0xf0, 0x9f)), fc.nat(20_000));
  await fc.assert(
    fc.asyncProperty(fc.array(run, { minLength: 1, maxLength: 8 }), async (runs) => {
      const bytes = Buffer.concat(runs.map(([piece, count]) => Buffer.alloc(piece.length * (count + 1), piece)));
      const { read } = fileOf(Buffer.concat([Buffer.from("\uFEFF"), bytes]));
      let joined = "";
      for (let next: object | undefined = {}; next; ) {
        const page: string = (await read(next)).replace(/\n\[Not UTF-8.*$/, "");
        const footer = /(?:\n\[Line |\[Lines ).*offset (\d+)(?:, column (\d+))?\.\]$/.exec(page);
        joined += page.slice(0, footer?.index);
        next = footer ? { offset: Number(footer[1]), column: Number(footer[2] ?? 1) } : undefined;
      }
      expect(joined.replaceAll("\r", "") === bytes.toString().replaceAll("\r", "")).toBe(true);
    }),
    { seed: 51, numRuns: 60 },
  );
});

it("sees a change elsewhere in the file that keeps its size and its time of writing", async () => {
  const { path, read } = fileOf(numbered);
  fs.utimesSync(path, 1000, 1000);
  await read();
  const { ctimeMs } = fs.statSync(path);
  fs.writeFileSync(path, numbered.replace(" ", "\n"));
  do fs.utimesSync(path, 1000, 1000);
  while (fs.statSync(path).ctimeMs === ctimeMs);
  expect(await read(line(50_000))).toMatch(/^line 49999\n.* of 100001\./);
});

it("does not trust the times of a file that had only just changed", async () => {
  const { path, read } = fileOf(numbered, 5);
  await freezeTimes(path);
  await read();
  fs.writeFileSync(path, numbered.replace(" ", "\n"));
  vi.setSystemTime(Date.now() + 10_000);
  expect(await read(line(50_000))).toMatch(/^line 49999\n/);
});

it.each([
  ["the changed page", 90_000, /^LINE\n/],
  ["the first page", 1, /^line 1\n.* of 100001\./],
])("refuses an edit after a change that left the times alone, until %s is read", async (_, offset, shown) => {
  const { path, read, call } = fileOf(numbered);
  const edit = () => call("edit_file", { oldText: "line 70000", newText: "edited" });
  await freezeTimes(path);
  await read();
  fs.writeFileSync(path, numbered.replace("line 90000", "LINE\n90000"));
  await read(line(50_000));
  await expect(edit()).rejects.toMatchObject({ code: "stale-read" });
  expect(await read(line(offset))).toMatch(shown);
  expect(await edit()).toBe("Edited log.");
});

it("refuses a later page of a file that is gone or has become a folder", async () => {
  const { path, read } = fileOf(numbered);
  await read();
  fs.rmSync(path);
  await expect(read(line(2))).rejects.toMatchObject({ code: "not-found" });
  fs.mkdirSync(path);
  await expect(read(line(2))).rejects.toThrow(/is a folder/);
});

it("lists on a later page what is there now", async () => {
  const { root, call } = fileOf("");
  fs.writeFileSync(join(root, "a"), "");
  await call("list_files", { path: "." });
  fs.writeFileSync(join(root, "z"), "");
  expect(await call("list_files", { path: ".", offset: 1 })).toBe("log\nz");
});
