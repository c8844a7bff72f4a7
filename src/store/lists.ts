// Statements about many rows at once, since on PostgreSQL each statement has a price and each answer is a round trip.
import type { Operation, SqlValue } from "../core/store.ts";
import { all, execute } from "./sql.ts";

/** Few lengths, since each is a statement of its own to prepare. */
const lengths = [1, 8, 64];
export const longestList = 64;

/** Each stretch of `keys` as a statement, with the stretch in place of `(...)`. Its keys follow the other parameters. */
function* statementsFor(sql: string, params: SqlValue[], keys: readonly SqlValue[]): Iterable<[string, ...SqlValue[]]> {
  for (let start = 0; start < keys.length; start += longestList) {
    const length = lengths.find((known) => known >= keys.length - start) ?? longestList;
    const stretch = Array.from({ length }, (_, index) => keys[start + index] ?? null);
    yield [sql.replace("(...)", `(${stretch.map(() => "?").join()})`), ...params, ...stretch];
  }
}

/** Like `all`, for a statement whose last parameter is `IN (...)`. */
export function* allIn<Row>(keys: readonly SqlValue[], sql: string, ...params: SqlValue[]): Operation<Row[]> {
  const found: Row[][] = [];
  for (const statement of statementsFor(sql, params, keys)) found.push(yield* all<Row>(...statement));
  return found.flat();
}

/** Like `execute`, for a statement whose last parameter is `IN (...)`. */
export function* executeIn(keys: readonly SqlValue[], sql: string, ...params: SqlValue[]): Operation<void> {
  for (const statement of statementsFor(sql, params, keys)) yield* execute(...statement);
}
