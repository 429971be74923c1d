import type { Connection } from "./connection.js";
import { Cursor, iterate } from "./cursor.js";
import { BasaltError } from "./errors.js";
import { resolveStreamOptions, type StreamOptions, type ValueOptions } from "./options.js";
import type { Result } from "./result.js";
import { runCall } from "./run.js";
import { type Fragment, toFragment } from "./sql.js";
import type { Parameter } from "./values.js";
import { Mode } from "./wire.js";

/** The new rows of a query over streams. Read either the rows or the batches; `break` ends it. */
export interface RowSubscription<R> extends AsyncIterableIterator<R> {
  /** The same rows, as many at a time as have come. */
  batches(): AsyncIterableIterator<Result<R>>;
}

export function subscribe<R>(
  connection: Connection,
  [statement, params]: [string | Fragment, (readonly Parameter[])?],
  options: StreamOptions | undefined,
  defaults: ValueOptions,
): RowSubscription<R> {
  const cursor = new Cursor<R>(connection, () => {
    const resolved = resolveStreamOptions(options, defaults);
    const call = runCall(0, Mode.stream, toFragment(statement, params), { ...resolved, subscribes: true });
    const restart = () => {
      throw new BasaltError(
        "UNAVAILABLE",
        "The tab that owned the database has gone, so the subscription may have missed rows. Subscribe again, or read a materialized view.",
      );
    };
    return [{ ...call, restart }, resolved];
  });
  const batches = iterate(cursor);
  let isEnded = false;
  async function* read(): AsyncGenerator<R, undefined> {
    for await (const { rows } of batches) {
      for (const row of rows) if (!isEnded) yield row;
    }
  }
  const rows = read();
  return {
    batches: () => batches,
    next: () => rows.next(),
    async return() {
      isEnded = true;
      await batches.return?.();
      return rows.return(undefined);
    },
    [Symbol.asyncIterator]() {
      return this;
    },
  };
}
