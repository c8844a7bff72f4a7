import { describe, expect, test } from "vitest";
import { latch } from "../support/fixture.ts";
import { call, never, newProject } from "./project.ts";
import { hasPseudoTerminals, onTerminal } from "./terminal.ts";

const itemOf = ({ task }: { task: string }) => task.split("\n").at(-1) ?? "";
const shout = (request: { task: string }) => itemOf(request).toUpperCase();
const linesOf = (stdout: string) => stdout.split("\n").flatMap((line) => (line ? JSON.parse(line) : []));

test("gives each item a worker with no supervisor's tools, and prints the answers in the items' order", async () => {
  const lastAsked = latch();
  const { legate, server } = await newProject(async (request) => {
    if (server.stats.requests === 3) lastAsked.open();
    if (itemOf(request) === "pear") await lastAsked.opened;
    return shout(request);
  });
  const { code, stdout, stderr } = await legate(["each", "Shout", "pear", "fig", "fig", "--price", "3/15"]);
  expect(code).toBe(0);
  expect(linesOf(stdout)).toEqual(
    ["pear", "fig", "fig"].map((item, index) => ({ index, item, status: "completed", content: item.toUpperCase() })),
  );
  expect(stderr).toMatch(/3 of 3 items completed\nTotal: .*\$0\.\d+ · 3 requests/);
  expect(server.requests[0]?.tools.toSorted()).toEqual(["list_files", "read_file", "retrieve_context", "search_files"]);
});

describe("a list", () => {
  const records = ['{"id":1234567890123456789,"name":"é f"}', '"two\\nlines"', "[1,2]"];

  test.each([
    ["with CRLF, a byte-order mark and blank lines", Buffer.from(`\ufeff${records.join(" \r\n\r\n")}\r\n\r\n`)],
    ["in UTF-16", Buffer.from(`\ufeff${records.join("\r\n")}`, "utf16le")],
    ["as one array", Buffer.from(`[\n  ${records.join(",\n  ").replaceAll(":", ": ")}\n]`)],
  ])("%s reads like a clean one, with no number rounded", async (_, input) => {
    const { legate, server } = await newProject(() => "Seen.");
    const { stdout } = await legate(["each", "Look", "--concurrency", "1"], { input });
    expect(stdout).toBe(
      records
        .map((item, index) => `{"index":${index},"item":${item},"status":"completed","content":"Seen."}\n`)
        .join(""),
    );
    expect(server.requests.map(({ task }) => task)).toEqual(
      [records[0], "two\nlines", "[1,2]"].map((item) => `Look\n${item}`),
    );
  });

  test.each([
    ['{"id":1}\n{"id":\n2}', /Line 2 of the list is not whole JSON/],
    ['// exported today\n{"id":1}\n{"id":2}', /Line 1 of the list is not whole JSON/],
    ['```jsonl\n{"id":1}\n```', /Line 1 of the list is not whole JSON/],
    [Buffer.from("café", "latin1"), /not text in UTF-8/],
    ["\n\n", /There are no items/],
    ["[".repeat(1001), /1000 levels/],
    ["a\n".repeat(1_000_001), /over 1,000,000 items/],
    [`a\n${"b".repeat(5e6)}`, /Item 1 is over 4,194,304 characters/],
  ])("that is bad (%#) is refused before any work", async (input, message) => {
    const { legate } = await newProject([]);
    expect(await legate(["each", "Look"], { input })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
  });
});

describe("a table", () => {
  const rows = [
    { id: "007", text: 'Says "no", twice\nand; leaves' },
    { id: "8", text: "1,5" },
  ];
  const csv = 'id,text\n007,"Says ""no"", twice\nand; leaves"\n8,"1,5"\n';

  test.each([
    ["with commas", csv],
    ["from Excel", '\ufeffid;text;\r\n007;"Says ""no"", twice\nand; leaves";\r\n;;\r\n8;1,5;\r\n\r\n'],
    ["that names its delimiter", '\ufeffsep=;\r\nid;text\r\n007;"Says ""no"", twice\nand; leaves"\r\n8;1,5\r\n'],
    ["with tabs", 'id\ttext\n007\t"Says ""no"", twice\nand; leaves"\n8\t1,5'],
  ])("%s gives an item for each row, and is never taken for lines", async (_, input) => {
    const { legate, server } = await newProject(() => "Seen.");
    const refused = await legate(["each", "Look"], { input });
    expect([refused.code, server.stats.requests]).toEqual([2, 0]);
    expect(refused.stderr).toMatch(/looks like a table.*--format csv/);
    const { stdout } = await legate(["each", "Look", "--format", "csv"], { input });
    expect(linesOf(stdout).map(({ item }) => item)).toEqual(rows);
    expect(server.requests.map((request) => JSON.parse(itemOf(request)))).toEqual(expect.arrayContaining(rows));
  });

  test.each([
    ["text\nhello;\na|b\nx; y", [{ text: "hello;" }, { text: "a|b" }, { text: "x; y" }]],
    ["text\nhello;", [{ text: "hello;" }]],
    ['text\n1,5\na\tb\n;\n"c, d"', [{ text: "1,5" }, { text: "a\tb" }, { text: ";" }, { text: "c, d" }]],
    ['"a;b"\n1;2', [{ "a;b": "1;2" }]],
    ['id,"a;b;c"\n1,2;3;4', [{ id: "1", "a;b;c": "2;3;4" }]],
    ["\t\n\nid;cost, net\n1;2,5", [{ id: "1", "cost, net": "2,5" }]],
    ["id\tsize (w, h, d)\n1\t2, 3, 4", [{ id: "1", "size (w, h, d)": "2, 3, 4" }]],
    ['w"\th"\n1\t2', [{ 'w"': "1", 'h"': "2" }]],
    ['"sep=:"\nid:a,b,c\n1:2,3,4', [{ id: "1", "a,b,c": "2,3,4" }]],
    ['id, text\n 1 , " a, b "', [{ id: "1", text: " a, b " }]],
  ])("%j is divided as its header is", async (input, items) => {
    const { legate } = await newProject(() => "Seen.");
    const { stdout, stderr } = await legate(["each", "Look", "--format", "csv"], { input });
    expect(linesOf(stdout).map(({ item }) => item)).toEqual(items);
    expect(stderr).not.toContain("warning");
  });

  test.each([
    [["Paris, France", "Rome, Italy"]],
    [["Paris|France", "Rome|Italy"]],
    [["a,b;c|d", "e,f;g|h"]],
    [["a,b;c|d^e", "e,f;g|h"]],
  ])("whose header may be a title is refused, and says how to keep %j whole", async (cells) => {
    const { legate, server } = await newProject(() => "Seen.");
    const input = ["city", ...cells].join("\n");
    const refused = await legate(["each", "Look", "--format", "csv"], { input });
    expect([refused.code, server.stats.requests]).toEqual([2, 0]);
    const [, line] = /If it is a title, remove it.* (sep=\S) above/.exec(refused.stderr) ?? [];
    const { stdout } = await legate(["each", "Look", "--format", "csv"], { input: `${line}\n${input}` });
    expect(linesOf(stdout).map(({ item }) => item.city)).toEqual(cells);
  });

  test.each([
    [`Tickets,\n${csv}`, /Line 2 of the table has a value in column 2, which has no name.*title/],
    [`${csv}Total\n`, /Line 5 of the table has 1 cell, but the header on line 1 has 2, divided by ","\. Add the/],
    ["sep=;\nid;text\n1;a;b", /Line 3 of the table has 3 cells, but the header on line 2 has 2, .* Quote/],
    ['id,text\n1,a "b"', /Invalid Opening Quote.*double/],
    [",".repeat(20_000), /over 20000 columns/],
    ["id,id\n1,2", /names "id" twice/],
    ['id,text\n1,"open\n2,b', /Quote Not Closed/],
  ])("that is bad (%#) is refused before any work", async (input, message) => {
    const { legate } = await newProject([]);
    expect((await legate(["each", "Look", "--format", "csv"], { input })).stderr).toMatch(message);
  });

  test("of one column is known by its quoting, and lines that only resemble a table can be had as lines", async () => {
    const { legate } = await newProject(() => "Seen.");
    expect((await legate(["each", "Look"], { input: 'text\n"two\nlines"\nplain' })).code).toBe(2);
    const { stdout } = await legate(["each", "Look", "--format", "lines"], { input: "Paris, France\nRome, Italy" });
    expect(linesOf(stdout).map(({ item }) => item)).toEqual(["Paris, France", "Rome, Italy"]);
  });
});

test("a list's file that is named as the only item gets a hint, and other files get none", async () => {
  const { legate } = await newProject(shout, { "my items.CSV": "id\n1", "items.jsonl": "{}", "a.ts": "" });
  const hintFor = async (...items: string[]) => {
    const { stdout, stderr } = await legate(["each", "Look", ...items]);
    expect(linesOf(stdout).map(({ item }) => item)).toEqual(items);
    return /warning: .*pipe it in: (.*)/.exec(stderr)?.[1];
  };
  expect(await hintFor("my items.CSV")).toBe(`legate each "<task>" --format csv < 'my items.CSV'`);
  expect(await hintFor("items.jsonl")).toBe('legate each "<task>" < items.jsonl');
  for (const items of [["a.ts"], ["absent.csv"], ["items.jsonl", "my items.CSV"]])
    expect(await hintFor(...items)).toBeUndefined();
});

test("--schema gives typed answers, and an answer that never fits is no success", async () => {
  const schema = { type: "object", properties: { size: { type: "number" } }, required: ["size"] };
  const { legate } = await newProject(({ task }) => (task.includes("pear") ? '{"size":4}' : "I cannot say."), {
    "size.json": `\ufeff${JSON.stringify(schema)}`,
  });
  const { code, stdout } = await legate(["each", "Measure", "pear", "fog", "--schema", "size.json"]);
  expect(code).toBe(3);
  const [pear, fog] = linesOf(stdout);
  expect(pear).toEqual({ index: 0, item: "pear", status: "completed", data: { size: 4 } });
  expect(fog).toMatchObject({ status: expect.not.stringMatching("completed"), error: expect.any(String) });
});

test("a rerun does only what is unfinished or new, whatever its limits, and --fresh does all", async () => {
  let isDown = true;
  const { legate, server } = await newProject((request) => {
    if (isDown && itemOf(request) === "fig") return { error: { status: 400, message: "Not today" } };
    return isDown && itemOf(request) === "lime" ? { text: "LI", finishReason: "content-filter" } : shout(request);
  });
  async function asked(...args: string[]) {
    const before = server.requests.length;
    const result = await legate(["each", ...args]);
    return { ...result, items: server.requests.slice(before).map(itemOf).sort() };
  }
  const first = await asked("Shout", "pear", "fig", "lime");
  expect([first.code, linesOf(first.stdout)[1].error]).toEqual([3, expect.stringContaining("Not today")]);
  isDown = false;
  const second = await asked("Shout", "plum", "pear", "fig", "lime", "--concurrency", "2", "--price", "3/15");
  expect([second.code, second.items]).toEqual([0, ["fig", "lime", "plum"]]);
  expect(linesOf(second.stdout).map(({ content }) => content)).toEqual(["PLUM", "PEAR", "FIG", "LIME"]);
  expect(second.stderr).toContain("(1 from an earlier run");
  expect((await asked("Whisper", "pear")).items).toEqual(["pear"]);
  expect((await asked("Shout", "pear", "--fresh")).items).toEqual(["pear"]);
  expect((await asked("Shout", "pear", "fig")).items).toEqual(["fig"]);
});

test.each(["SIGKILL", "SIGINT"] as const)("after %s, a rerun repeats no finished item", async (signal) => {
  const stuck = latch<string>();
  let isStuck = true;
  const { start, legate, server } = await newProject((request) =>
    isStuck && itemOf(request) === "2" ? stuck.opened : shout(request),
  );
  const args = ["each", "Shout", "0", "1", "2", "3", "4", "--concurrency", "1"];
  const { child, says, ended } = start(args);
  await expect.poll(() => server.stats.requests).toBe(3);
  child.kill(signal);
  if (signal === "SIGINT") await says(/Run the same command again/);
  stuck.open("2");
  expect((await ended).code).toBe(signal === "SIGINT" ? 130 : null);
  isStuck = false;
  const { code, stdout } = await legate(args);
  expect([code, linesOf(stdout).map(({ content }) => content)]).toEqual([0, ["0", "1", "2", "3", "4"]]);
  expect(server.requests.map(itemOf).sort().join("")).toBe(signal === "SIGINT" ? "01234" : "012234");
});

test.each(["a kill", "an outage"])("after %s, the total counts this command's requests alone", async (cause) => {
  let isDown = true;
  const { start, legate, server } = await newProject(({ step }) => {
    if (step < 2) return call("list_files", { offset: step });
    if (!isDown) return "Done.";
    return cause === "a kill" ? never : { error: { status: 400, message: "Not today" } };
  });
  const { child, ended } = start(["each", "Look", "a", "b"]);
  await expect.poll(() => server.stats.requests).toBe(6);
  if (cause === "a kill") child.kill("SIGKILL");
  await ended;
  isDown = false;
  const { stderr } = await legate(["each", "Look", "a", "b", "c"]);
  expect([server.stats.requests - 6, /(\d+) requests/.exec(stderr)?.[1]]).toEqual([5, "5"]);
});

test("one budget binds all items, and a larger one finishes them", async () => {
  const { legate, server } = await newProject(shout);
  const args = ["each", "Shout", ..."abcdefgh"];
  const { code, stderr } = await legate([...args, "--max-requests", "3"]);
  expect([code === 0, server.stats.requests <= 3]).toEqual([false, true]);
  expect(stderr).toContain("The budget ran out");
  expect((await legate([...args, "--max-requests", "20"])).code).toBe(0);
});

test("a job that cannot work is given up early", async () => {
  const { legate, server } = await newProject(() => ({ error: { status: 401, message: "Bad key" } }));
  const { code, stderr } = await legate(["each", "Look"], { input: "item\n".repeat(500) });
  expect([code, server.stats.requests < 100]).toEqual([1, true]);
  expect(stderr).toMatch(/error: 500 items did not complete.*Bad key/);
});

test("an agent file can do the items, and what it was denied is counted", async () => {
  const { legate, server } = await newProject([call("run_command", { command: "true" }), "Fine."], {
    ".legate/agents/tester.md": "---\ndescription: Tests\n---\nYou test.",
  });
  const { code, stdout } = await legate(["each", "Test", "a", "--agent", "tester", "--shell"]);
  expect([code, linesOf(stdout)[0].denied]).toEqual([3, 1]);
  expect(server.requests[0]?.system).toMatch(/^You test\./);
});

test.skipIf(!hasPseudoTerminals)("on a terminal, a bar shows the spend and the time left", async () => {
  const project = await newProject((request) => (itemOf(request) === "b" ? never : "Done."));
  const terminal = onTerminal(project, ["each", "Look", "a", "b", "--price", "3/15"]);
  await terminal.shows(/"item":"a".*\n█{10}░{10} 1\/2 · \$0\.\d+ · about .* left/);
});
