import truncate from "cli-truncate";
import stringWidth from "string-width";

export interface Column {
  right?: boolean;
  /** The width that it may be cut to, where the table is too wide. */
  least?: number;
  /** The width that it has even when its cells are shorter. */
  usual?: number;
}

const gap = "  ";

/** Lines rows up in columns that fit `width`. A column that is empty throughout is left out. */
export function table(rows: readonly (readonly string[])[], columns: readonly Column[], width: number): string[] {
  const fitted = columns
    .map((column, index) => {
      const widest = rows.reduce((most, row) => Math.max(most, stringWidth(row[index] ?? "")), column.usual ?? 0);
      return { ...column, index, width: widest };
    })
    .filter((column) => column.width > 0);
  let excess = fitted.reduce((sum, column) => sum + column.width + gap.length, -gap.length) - width;
  for (; excess > 0; excess--) {
    const [widest] = fitted.filter((column) => column.width > (column.least ?? Infinity)).sort(byWidth);
    if (!widest) break;
    widest.width--;
  }
  return rows.map((row) => {
    const cells = fitted.map((column) => {
      const cell = cutTo(row[column.index] ?? "", column.width);
      const padding = " ".repeat(Math.max(0, column.width - stringWidth(cell)));
      return column.right ? padding + cell : cell + padding;
    });
    return cutTo(cells.join(gap).trimEnd(), width);
  });
}

function byWidth(a: { width: number }, b: { width: number }): number {
  return b.width - a.width;
}

export function cutTo(line: string, width: number): string {
  return width === Infinity ? line : truncate(line, width);
}
