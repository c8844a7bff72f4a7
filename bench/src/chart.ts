// Usage: node bench/dist/chart.js [results.json ...] > chart.svg
import { readFileSync } from "node:fs";
import { contenders } from "./contenders/index.ts";
import { type Contest, type Entry, metricsIn } from "./contest.ts";
import { type Metric, metrics } from "./metrics.ts";
import { describeSetting, type Results, resultsPath } from "./report/results.ts";
import { formatFigure } from "./report/table.ts";

const COLUMNS = 2;
const MARGIN = 20;
const PANEL_WIDTH = 440;
const LABEL_WIDTH = 135;
const BAR_WIDTH = 230;
const LINE = 20;
const COLOURS = { legate: "#1f6feb", peer: "#8c959f", floor: "#d0d7de" };
const FAINT = 'fill="#57606a"';

function text(x: number, y: number, words: string, attributes = ""): string {
  const escaped = words.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<text x="${x}" y="${y}" ${attributes}>${escaped}</text>`;
}

function bar({ id, medians, problem = "" }: Entry, metric: Metric, largest: number, y: number): string {
  const { label, role } = contenders[id];
  const value = medians[metric];
  if (value === undefined) return text(0, y, label) + text(LABEL_WIDTH, y, problem.replace(/:.*/s, ""), FAINT);
  const width = Math.max(1, Math.round((BAR_WIDTH * value) / largest));
  const box = `<rect x="${LABEL_WIDTH}" y="${y - 11}" width="${width}" height="14" fill="${COLOURS[role]}"/>`;
  return text(0, y, label) + box + text(LABEL_WIDTH + width + 6, y, formatFigure(metric, value));
}

/** One line of SVG for each line of the panel. Each panel has its own scale, from zero. */
function panel({ workload, entries }: Contest): string[] {
  const [metric] = entries.flatMap((entry) => metricsIn(entry.medians));
  if (!metric || !metrics[metric].compared) return [];
  const largest = Math.max(...entries.map((entry) => entry.medians[metric] ?? 0));
  return [
    text(0, 0, workload.title, 'font-weight="600"'),
    text(0, LINE - 3, `${metrics[metric].label}, lower is better`, FAINT),
    ...entries.map((entry, row) => bar(entry, metric, largest, (row + 2) * LINE)),
  ];
}

function chart(results: Results): string {
  const panels = results.contests.map(panel).filter((lines) => lines.length > 0);
  const groups: string[] = [];
  let y = MARGIN + LINE;
  while (panels.length > 0) {
    const row = panels.splice(0, COLUMNS);
    for (const [column, lines] of row.entries()) {
      groups.push(`<g transform="translate(${MARGIN + column * PANEL_WIDTH} ${y})">`, ...lines, "</g>");
    }
    y += (Math.max(...row.map((lines) => lines.length)) + 1) * LINE;
  }
  const size = `viewBox="0 0 ${COLUMNS * PANEL_WIDTH + MARGIN} ${y + MARGIN}"`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">`,
    "<title>Legate beside other agent runtimes</title>",
    '<rect width="100%" height="100%" fill="#fff"/>',
    ...groups,
    text(MARGIN, y, describeSetting(results), FAINT),
    "</svg>",
  ].join("\n");
}

const paths = process.argv.length > 2 ? process.argv.slice(2) : [resultsPath("latest.json")];
const runs = paths.map((path): Results => JSON.parse(readFileSync(path, "utf8")));
console.log(chart({ ...(runs[0] as Results), contests: runs.flatMap(({ contests }) => contests) }));
