import { readFileSync, renameSync } from "node:fs";
import { expect, it } from "vitest";
import { hostOn, project } from "./set-up.ts";

async function edit(text: string | Buffer, oldText: string, newText: string) {
  const { root, at } = project({ f: text });
  const { use } = await hostOn({ root, write: true });
  await use("read_file", { path: "f" });
  const result = await use("edit_file", { path: "f", oldText, newText });
  return typeof result === "string" ? readFileSync(at("f"), "utf8") : (result as { error: string }).error;
}

it.each([
  ["a no-break space", "Total:\u00a05\u202f€", "Total: 5 €", "Total: 6 €", "Total:\u00a06\u202f€"],
  ["an unseen character", "x\r\nfo\u200bo()\r\n", "foo()\n", "foo(1)\n", "x\r\nfo\u200bo(1)\r\n"],
  ["a loose accent", "cafe\u0301 noir!", "café noir", "café crème", "cafe\u0301 crème!"],
  ["curly quotes", "a\n“it’s”\nb", 'a\n"it\'s"\nb', 'A\n"it\'s"\nB', "A\n“it’s”\nB"],
  ["a look-alike that is to go", "a\u00a0b", "a b", "a b", "a b"],
  ["an exact twin", "a\u00a0b a b", "a b", "c", "a\u00a0b c"],
])("edits text with %s, and changes only what the model changed", async (_, text, oldText, newText, expected) => {
  expect(await edit(text, oldText, newText)).toBe(expected);
});

it("names the difference where it cannot match", async () => {
  expect(await edit("a\u00a0b a\u202fb", "a b", "c")).toMatch(/2 times.*look-alike.*U\+00A0/);
  expect(await edit("one\nconst v\u0430lue = 1;", "const value = 1;", "")).toMatch(/line 2.*U\+0430.*U\+0061/);
  expect(await edit("if (a) {\n\treturn;", "if (a) {\n  return;", "")).toMatch(/line 2.*"\\t"/);
  expect(await edit("return;", "1\treturn;", "")).toMatch(/line numbers/);
});

it("searches without regard to case beyond ASCII, and finds look-alikes", async () => {
  const { use } = await hostOn({ root: project({ f: "Überweisung\nU\u0308berweisung\nΣΟΦΊΑ\n5\u00a0€\n" }).root });
  const lines = async (pattern: string) =>
    String(await use("search_files", { pattern, ignoreCase: true })).match(/(?<=f:)\d/g);
  expect(await lines("überweisung")).toEqual(["1", "2"]);
  expect(await lines("σοφία")).toEqual(["3"]);
  expect(await lines("^[0-9 ü]{1, 2} +€")).toEqual(["4"]);
});

it.each(["le", "be"])("reads, searches and edits UTF-16%s, and keeps its encoding", async (order) => {
  const encoded = (text: string) => {
    const bytes = Buffer.from(`\uFEFF${text}`, "utf16le");
    return order === "be" ? bytes.swap16() : bytes;
  };
  const filler = "filler\r\n".repeat(9_000);
  const { root, at } = project({ f: encoded(`größe 😀\r\n${filler}end\r\n`), broken: encoded("\ud83d") });
  const { use } = await hostOn({ root, write: true });
  expect(await use("read_file", { path: "f" })).toMatch(/^größe 😀\nfiller\n/);
  expect(await use("read_file", { path: "f", offset: 9_002 })).toBe("end\n");
  expect(await use("search_files", { pattern: "größe" })).toBe("f:1:größe 😀");
  await use("edit_file", { path: "f", oldText: "größe", newText: "a\nb" });
  await use("edit_file", { path: "f", oldText: "end", newText: "stop" });
  expect(readFileSync(at("f")).equals(encoded(`a\r\nb 😀\r\n${filler}stop\r\n`))).toBe(true);
  expect(await use("read_file", { path: "broken" })).toMatchObject({ code: "invalid-input" });
});

it("does not bring back a file that was moved after it was read", async () => {
  const { root, at } = project({ "old.js": "a" });
  const { use } = await hostOn({ root, write: true });
  await use("read_file", { path: "old.js" });
  renameSync(at("old.js"), at("new.js"));
  expect(await use("write_file", { path: "old.js", content: "b" })).toMatchObject({ code: "stale-read" });
  expect(await use("edit_file", { path: "old.js", oldText: "a", newText: "b" })).toMatchObject({ code: "stale-read" });
  expect(await use("read_file", { path: "old.js" })).toMatchObject({ code: "not-found" });
  expect(await use("write_file", { path: "old.js", content: "b" })).toBe("Created old.js.");
});
