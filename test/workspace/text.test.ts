import { readFileSync, renameSync, symlinkSync } from "node:fs";
import { expect, it } from "vitest";
import { call, hostOn, project } from "./set-up.ts";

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

it("numbers the lines for a model, within a page that is not banked", async () => {
  const script = [call("read_file", { path: "f", offset: 9 }), "Done."];
  const { host, server } = await hostOn({ root: project({ f: "\r\n".repeat(50_000) }).root }, script);
  await host.generate("Read.");
  const page = server.requests[1]?.toolResults[0]?.text ?? "";
  expect(page).toMatch(/^9\t\n10\t\n[\s\S]*\n(\d+)\t\n\[Lines 9-\1 of 50000/);
});

it("moves and deletes files under the guards of a write", async () => {
  const { root, at, disk } = project({ a: "a", b: "b", image: Buffer.of(0, 1), ".env": "", "dir/c": "" });
  symlinkSync("b", at("link"));
  const { use } = await hostOn({ root, write: true });
  const move = (from: string, to: string) => use("move_file", { from, to });
  for (const [from, to, code] of [
    ["a", "b", "invalid-input"],
    ["dir", "d", "invalid-input"],
    ["link", "d", "invalid-input"],
    [".env", "d", "not-allowed"],
    ["a", "../a", "not-allowed"],
    ["no", "d", "not-found"],
  ] as const) {
    expect(await move(from, to)).toMatchObject({ code });
  }
  expect(await use("delete_file", { path: "a" })).toMatchObject({ code: "stale-read" });
  await use("read_file", { path: "a" });
  expect(await move("a", "new/a")).toBe("Moved a to new/a.");
  expect(disk("new/a")).toBe("a");
  for (const path of ["new/a", "image"]) expect(await use("delete_file", { path })).toBe(`Deleted ${path}.`);
  expect(await use("write_file", { path: "new/a", content: "again" })).toBe("Created new/a.");
});

it("gives a model an image and a PDF, known by their contents", async () => {
  const png = Buffer.from(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAQAAAC1HAwCAAAAC0lEQVR42mNkYAAAAAYAAjCB0C8AAAAASUVORK5CYII=",
    "base64",
  );
  const pdf = Buffer.from("%PDF-1.4\n%%EOF\n");
  const { root } = project({ "shot.jpg": png, "paper.pdf": pdf });
  const toolCalls = ["shot.jpg", "paper.pdf"].map((path) => ({ name: "read_file", input: { path } }));
  const { host, server } = await hostOn({ root }, [{ toolCalls }, "Done."]);
  await host.generate("Look.");
  const sent = JSON.stringify(server.requests[1]?.body);
  expect(sent).toContain(`data:image/png;base64,${png.toString("base64")}`);
  expect(sent).toContain(`data:application/pdf;base64,${pdf.toString("base64")}`);
});
