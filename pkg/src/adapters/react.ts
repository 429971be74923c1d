/** `basaltdb/react`: a query's result as React state. */

import { useEffect, useState } from "react";
import type { BasaltError, Database, Field, Fragment, Parameter, Row } from "../index.js";

export interface LiveQuery<R> {
  /** Empty while loading and after an error. */
  readonly rows: readonly R[];
  readonly fields: readonly Field[];
  /** True until this SQL, with these parameters, has given its first result or failed. */
  readonly isLoading: boolean;
  readonly error: BasaltError | undefined;
}

const LOADING: LiveQuery<never> = { rows: [], fields: [], isLoading: true, error: undefined };

/** Compares by content, since a component makes its parameters anew at each render. */
function isSame(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b || a.constructor !== b.constructor) return false;
  if (a instanceof Date && !Object.is(a.getTime(), (b as Date).getTime())) return false;
  const entries = Object.entries(a);
  return (
    entries.length === Object.keys(b).length &&
    entries.every(([key, value]) => isSame(value, (b as Record<string, unknown>)[key]))
  );
}

/** Gives the same object for as long as `value` has the same content. */
function useStable<T>(value: T): T {
  const [stable, setStable] = useState(value);
  if (isSame(stable, value)) return stable;
  setStable(value);
  return value;
}

/** Renders again whenever a commit changes the query's result. It waits while `db` is undefined, as on a server. */
export function useLiveQuery<R = Row>(
  db: Database | null | undefined,
  statement: string | Fragment,
  params: readonly Parameter[] = [],
  { refreshMs }: { refreshMs?: number } = {},
): LiveQuery<R> {
  const query = useStable({ statement, params });
  const [latest, setLatest] = useState<{ db: Database; query: object; state: LiveQuery<R> }>();

  useEffect(() => {
    if (!db) return;
    const subscription = new AbortController();
    const { signal } = subscription;
    const show = (state: Partial<LiveQuery<R>>) => {
      if (!signal.aborted) setLatest({ db, query, state: { ...LOADING, isLoading: false, ...state } });
    };
    const onError = (error: unknown) => show({ error: error as BasaltError });
    const options = { signal, onError, refreshMs };
    db.live<R>(query.statement, query.params, ({ rows, fields }) => show({ rows, fields }), options).catch(onError);
    return () => subscription.abort();
  }, [db, query, refreshMs]);

  return latest && latest.db === db && latest.query === query ? latest.state : LOADING;
}
