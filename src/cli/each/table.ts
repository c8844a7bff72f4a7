// Lists that are tables, as spreadsheets and databases export them.
import { CsvError, type Options, parse } from "csv-parse/sync";
import { UsageError } from "../exit.ts";
import { counted } from "../terminal/figures.ts";

const mostColumns = 20_000;
const dialect: Options = {
  record_delimiter: ["\r\n", "\n", "\r"],
  relax_column_count: true,
  skip_empty_lines: true,
  trim: true,
  ignore_last_delimiters: mostColumns + 1,
};
const sampleChars = 65_536;
/** In the order that settles a tie. */
const delimiters = ["\t", ";", ",", "|"];
/** Divides nothing, since text with a NUL is refused when it is decoded. */
const noDelimiter = "\0";
/** Excel's way to name the delimiter. The line break is left out, so that rows keep their line numbers. */
const sepLine = /^"?sep=([^"\r\n])"?(?:\1| )*(?=[\r\n])/iu;

/** Says why these lines may be a table, if they may. Only the user knows whether their first row is a header. */
export function whyTable(text: string): string | undefined {
  if (sepLine.test(text)) return "its first line names a delimiter";
  const { columns, hasQuoting } = shapeOf(text);
  if (columns) return `most of its rows have ${columns} columns`;
  return hasQuoting ? "it has a quoted value that spans lines or doubles its quotes" : undefined;
}

/** Hands over each row after the first, as an object with the first row's names. Values stay text. */
export function readTable(text: string, take: (row: Record<string, string>) => void): void {
  try {
    const delimiter = sepLine.exec(text)?.[1] ?? delimiterOf(text);
    if (delimiter === noDelimiter) refuseTitle(text);
    readRows(text.replace(sepLine, ""), delimiter, take);
  } catch (cause) {
    if (!(cause instanceof CsvError)) throw cause;
    const advice = "Put quotes around a cell that holds a quote, and double each one inside it.";
    throw new UsageError(`The table cannot be read. ${cause.message}. ${advice}`, { cause });
  }
}

/** The delimiter that the header has most of outside its quotes. Later rows have no say, since they are data. */
function delimiterOf(text: string): string {
  const options = { ...dialect, delimiter: delimiters, relax_quotes: true, raw: true, to: 1 };
  // The library's types do not know what `raw` makes of a row.
  const [header] = parse(text.replace(/^\s*[\r\n]/, ""), options) as unknown as { raw: string; record: string[] }[];
  if (!header) return noDelimiter;
  const names = header.record.join("");
  // A column's name may well hold commas, and never a tab.
  if (countIn(header.raw.trim(), "\t") > countIn(names, "\t")) return "\t";
  const uses = delimiters.map((delimiter) => countIn(header.raw, delimiter) - countIn(names, delimiter));
  return delimiters[uses.indexOf(Math.max(1, ...uses))] ?? noDelimiter;
}

function countIn(text: string, char: string): number {
  let count = 0;
  for (const each of text) if (each === char) count++;
  return count;
}

/** A title above a table cannot be told from the header of one column whose cells hold commas. */
function refuseTitle(text: string): void {
  const { columns } = shapeOf(text);
  if (!columns) return;
  const unused = [..."|;^~¦"].find((mark) => !text.includes(mark));
  const advice = unused ? `put the line sep=${unused} above it` : "put quotes around each cell";
  throw new UsageError(
    `The table's first row has one cell, but most rows could have ${columns}. If it is a title, remove it. If it names the only column, ${advice}.`,
  );
}

function readRows(text: string, delimiter: string, take: (row: Record<string, string>) => void): void {
  let header: { names: string[]; line: number } | undefined;
  const onRow = (values: string[], { lines }: { lines: number }): null => {
    const refuse = (why: string): UsageError => new UsageError(`Line ${lines} of the table ${why}`);
    if (values.length > mostColumns) throw new UsageError(`The table has over ${mostColumns} columns.`);
    if (!values.some(Boolean)) return null;
    if (!header) {
      header = { names: values, line: lines };
      const twice = values.toSorted().find((name, at, all) => name && name === all[at + 1]);
      if (twice) throw refuse(`names "${twice}" twice. The first row must give each column a name of its own.`);
      return null;
    }
    const { names, line } = header;
    const misfit = (advice: string): UsageError =>
      refuse(
        `has ${counted(values.length, "cell")}, but the header on line ${line} has ${names.length}, divided by ${JSON.stringify(delimiter)}. ${advice}`,
      );
    if (values.length <= names.findLastIndex(Boolean)) throw misfit("Add the missing cells, or remove the row.");
    const unnamed = values.findIndex((value, at) => value && !names[at]);
    if (unnamed >= names.length) throw misfit("Quote any cell that holds the delimiter.");
    if (unnamed !== -1) {
      throw refuse(
        `has a value in column ${unnamed + 1}, which has no name. Name it on line ${line}, or remove that line if it is a title.`,
      );
    }
    take(Object.fromEntries(names.flatMap((name, at) => (name ? [[name, values[at] ?? ""]] : []))));
    return null;
  };
  // Those who write tabs seldom quote, so a quote there may be part of a value.
  parse(text, { ...dialect, delimiter, relax_quotes: delimiter === "\t", on_record: onRow });
}

/** How the start of the text divides: the columns that most of its rows have, if several, and whether it quotes. */
function shapeOf(text: string): { columns: number | undefined; hasQuoting: boolean } {
  const sample = text.slice(0, sampleChars);
  const lenient = { ...dialect, relax_quotes: true, skip_records_with_error: true };
  const tables = delimiters.map((delimiter) =>
    parse(sample, { ...lenient, delimiter }).filter((values) => values.some(Boolean)),
  );
  return {
    columns: tables.map(usualWidth).find(Boolean),
    hasQuoting: tables.flat(2).some((value) => /[\r\n]/.test(value)) || /^"[^"\n]*""/m.test(sample),
  };
}

function usualWidth(rows: string[][]): number | undefined {
  const widths = new Map<number, number>();
  for (const { length } of rows) if (length > 1) widths.set(length, (widths.get(length) ?? 0) + 1);
  return [...widths].find(([, count]) => count > 1 && count * 2 > rows.length)?.[0];
}
