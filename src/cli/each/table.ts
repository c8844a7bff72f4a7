// Lists that are tables, as spreadsheets and databases export them.
import { CsvError, type Options, parse } from "csv-parse/sync";
import { UsageError } from "../exit.ts";

const mostColumns = 20_000;
const dialect: Options = {
  record_delimiter: ["\r\n", "\n", "\r"],
  relax_column_count: true,
  skip_empty_lines: true,
  trim: true,
  ignore_last_delimiters: mostColumns + 1,
};
const sampleChars = 65_536;

/** Says why these lines may be a table, if they may. Only the user knows whether their first row is a header. */
export function whyTable(text: string): string | undefined {
  const { columns, rows, usualRows, hasQuoting } = shapeOf(text);
  if (rows > 1 && usualRows * 2 > rows) return `most of its rows have ${columns} columns`;
  return hasQuoting ? "it has a quoted value that spans lines or doubles its quotes" : undefined;
}

/** Hands over each row after the first, as an object with the first row's names. Values stay text. */
export function readTable(text: string, take: (row: Record<string, string>) => void): void {
  let names: string[] | undefined;
  const onRow = (values: string[], { lines }: { lines: number }): null => {
    const refuse = (why: string): UsageError =>
      new UsageError(
        `Line ${lines} of the table ${why}. Its first row must name each column once, with no title above.`,
      );
    if (values.length > mostColumns) throw new UsageError(`The table has over ${mostColumns} columns.`);
    if (!values.some(Boolean)) return null;
    if (!names) {
      names = values;
      const twice = values.toSorted().find((name, at, all) => name && name === all[at + 1]);
      if (twice) throw refuse(`names "${twice}" twice`);
      return null;
    }
    const unnamed = values.findIndex((value, at) => value && !names?.[at]);
    if (unnamed !== -1) throw refuse(`has a value in column ${unnamed + 1}, which has no name`);
    if (values.length <= names.findLastIndex(Boolean)) throw refuse(`ends after column ${values.length}`);
    take(Object.fromEntries(names.flatMap((name, at) => (name ? [[name, values[at] ?? ""]] : []))));
    return null;
  };
  const { delimiter } = shapeOf(text);
  try {
    // Those who write tabs seldom quote, so a quote there may be part of a value.
    parse(text, { ...dialect, delimiter, relax_quotes: delimiter === "\t", on_record: onRow });
  } catch (cause) {
    throw cause instanceof CsvError ? new UsageError(`The table cannot be read. ${cause.message}`, { cause }) : cause;
  }
}

interface Shape {
  delimiter: string;
  rows: number;
  /** The commonest number of columns above one, and how many rows have it. */
  columns: number;
  usualRows: number;
  hasQuoting: boolean;
}

/** How the start of the text divides, by the delimiter that gives the most rows of one width. */
function shapeOf(text: string): Shape {
  const sample = text.slice(0, sampleChars);
  const lenient = { ...dialect, relax_quotes: true, skip_records_with_error: true };
  const shapes = ["\t", ";", ",", "|"].map((delimiter): Shape => {
    const rows = parse(sample, { ...lenient, delimiter }).filter((values) => values.some(Boolean));
    const widths = new Map<number, number>();
    for (const { length } of rows) if (length > 1) widths.set(length, (widths.get(length) ?? 0) + 1);
    const [columns = 1, usualRows = 0] = [...widths].sort((a, b) => b[1] - a[1])[0] ?? [];
    const hasQuoting = rows.flat().some((value) => /[\r\n]/.test(value)) || /^"[^"\n]*""/m.test(sample);
    return { delimiter, rows: rows.length, columns, usualRows, hasQuoting };
  });
  const evenness = ({ usualRows, rows }: Shape): number => usualRows / (rows || 1);
  const [best] = shapes.toSorted((a, b) => evenness(b) - evenness(a) || b.columns - a.columns);
  // A table of one column is a CSV file, in which a comma that is not quoted is a mistake.
  return best?.usualRows ? best : (shapes[2] as Shape);
}
