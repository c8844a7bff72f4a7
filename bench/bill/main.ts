// Compares what a fan-out costs in Legate and in the AI SDK, on a simulated provider. See ../README.md.
import { parseArgs } from "node:util";
import { table } from "../src/report/columns.ts";
import { aiSdk } from "./ai-sdk.ts";
import { apis } from "./apis/index.ts";
import { type Case, cases, mainCases } from "./cases.ts";
import { floorOf } from "./floor.ts";
import { type Contender, range } from "./job.ts";
import { legate } from "./legate.ts";
import { legateFleet } from "./legate-fleet.ts";
import { type Sample, takeSample, warmUp } from "./sample.ts";

const mostWallTime = 1.25;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { all: { type: "boolean" }, repeats: { type: "string", default: "3" }, requests: { type: "boolean" } },
});
const names = positionals.length > 0 ? positionals : Object.keys(values.all ? cases : mainCases);
const repeats = Number(values.repeats);
if (!names.every((name) => name in cases) || !(repeats >= 1)) {
  console.error(
    `Usage: bench:bill -- [--all] [--repeats N] [--requests] [case…]\nCases: ${Object.keys(cases).join(", ")}`,
  );
  process.exit(2);
}

const dollars = (amount: number): string => `$${amount.toFixed(3)}`;
const count = (value: number): string => Math.round(value).toLocaleString("en");
const verdict = (isMet: boolean): string => (isMet ? "met" : "MISSED");

/** The sample with the median bill, and the median of all the wall times. */
function medianOf(samples: Sample[]): Sample {
  const middle = (key: "dollars" | "wallMs") =>
    samples.toSorted((a, b) => a[key] - b[key])[samples.length >> 1] as Sample;
  return { ...middle("dollars"), wallMs: middle("wallMs").wallMs };
}

/** Each request's arrival, tokens and blocks, with a star on those that are marked. */
function listRequests({ requests }: Sample): string {
  const began = requests[0]?.arrivedMs ?? 0;
  const rows = requests.map(({ arrivedMs, tokens, blocks }) => [
    blocks
      .slice(-6)
      .map(({ kind, marked }) => `${kind}${marked ? "*" : ""}`)
      .join(" "),
    ...[arrivedMs - began, tokens.uncached, tokens.written, tokens.read, tokens.output].map(count),
  ]);
  return table([["Legate's last blocks", "At ms", "Uncached", "Written", "Read", "Output"], ...rows]);
}

async function compare(name: string, job: Case): Promise<string> {
  const contenders: [string, Contender][] = [
    ["Legate", job.nodes > 0 ? legateFleet : legate],
    ["AI SDK", aiSdk({ marksLatest: true })],
    ["AI SDK, only instructions marked", aiSdk({ marksLatest: false })],
  ];
  await Promise.all([warmUp(job, legate), warmUp(job, aiSdk({ marksLatest: true }))]);
  const samples = contenders.map((): Sample[] => []);
  for (const _ of range(repeats))
    for (const [index, [, contender]] of contenders.entries()) samples[index]?.push(await takeSample(job, contender));
  const medians = samples.map(medianOf);
  const [ours, ...peers] = medians as [Sample, Sample, Sample];
  const peer = peers[0].dollars <= peers[1].dollars ? peers[0] : peers[1];

  const heading = [
    "Simulated",
    "Bill",
    "Wall ms",
    "Uncached",
    "Written",
    "Read",
    "Output",
    "Requests",
    "Answers",
    "Lookups",
    "Findings seen",
  ];
  const rows = medians.map(({ tokens, work, requests, ...sample }, index) => [
    contenders[index]?.[0] as string,
    dollars(sample.dollars),
    ...[sample.wallMs, ...Object.values(tokens), requests.length, ...Object.values(work)].map(count),
  ]);
  const [floor, saving, slowdown] = [floorOf(job), peer.dollars / ours.dollars, ours.wallMs / peer.wallMs];
  const judged = (target: string): string => (job.target ? `; target ${target}` : "");
  return [
    `${name}, by ${apis[job.api].label}'s rules`,
    table([heading, ...rows, ["The floor", dollars(floor)]]),
    `  Bill: ${saving.toFixed(2)}x less than the cheaper AI SDK${judged(`${job.target}x ${verdict(saving >= (job.target ?? 0))}`)}`,
    `  Wall time: ${slowdown.toFixed(2)}x of its${judged(`${mostWallTime}x ${verdict(slowdown <= mostWallTime)}`)}`,
    `  Legate is at ${(ours.dollars / floor).toFixed(2)}x the floor`,
    ...(values.requests ? [listRequests(ours)] : []),
  ].join("\n");
}

console.log(
  "A simulation: the model is scripted, and the bill follows the provider's published rules at $3 and $15 a million.",
);
for (const name of names) {
  const report = await compare(name, cases[name] as Case).catch((error) => {
    process.exitCode = 1;
    return `${name} has no figure: ${error.message}`;
  });
  console.log(`\n${report}`);
}
