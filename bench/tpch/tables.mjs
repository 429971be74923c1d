/** The tables of one TPC-H comparison. A ratio is DuckDB's figure over Basalt's, so that more is better. */

import { geometricMean, megabytes, milliseconds, ratio, table } from "../report.mjs";

const NAMES = { basalt: "Basalt", "duckdb-wasm": "DuckDB-Wasm", "duckdb-native": "DuckDB" };

/** Each column is a heading and a function from `read`, which takes a figure out of a run, to its value. */
function createColumns({ peers, ours, peerHasThreads }) {
  const figure = (run) => ({ heading: `${NAMES[run.engine]} ${run.threads}T`, value: (read) => read(run) });
  const beside = (run) => {
    const peer = peerHasThreads ? peers.find(({ threads }) => threads === run.threads) : peers[0];
    return peer ? [{ heading: `Ratio ${run.threads}T`, isRatio: true, value: (read) => read(peer) / read(run) }] : [];
  };
  return [...peers.map(figure), ...ours.map(figure), ...ours.flatMap(beside)];
}

export function renderComparison(comparison) {
  const columns = createColumns(comparison);
  const render = (heading, rows) => table([heading, ...columns.map((column) => column.heading)], rows);
  const row = (name, read, format = milliseconds) => [
    name,
    ...columns.map((column) => (column.isRatio ? ratio : format)(column.value(read))),
  ];

  /** `groups` holds one list of queries per row, which shows their geometric mean. */
  function queryTable(heading, groups, field) {
    const meanOf = (queries) => (run) => geometricMean(queries.map(({ id }) => run.queries[id]?.[field]));
    const rows = groups.map((queries) => row(`Q${queries[0].number}`, meanOf(queries)));
    rows.push(row("Geometric mean", meanOf(groups.flat())));
    if (columns.some(({ isRatio }) => isRatio)) {
      const lowest = (column) => Math.min(...groups.flat().map((query) => column.value(meanOf([query]))));
      rows.push(["Lowest ratio", ...columns.map((column) => (column.isRatio ? ratio(lowest(column)) : ""))]);
    }
    return render(heading, rows);
  }

  const [standard, ...others] = comparison.sets;
  const alone = standard.map((query) => [query]);
  const acrossSets = standard.map((_, at) => others.map((set) => set[at]));
  // A baseline may have loaded other tables than this run did.
  const ofLoad = (field) => (run) => (String(run.tables) === String(comparison.ours[0].tables) ? run[field] : NaN);
  const tables = [
    render("Load", [
      row("From CSV, ms", ofLoad("loadMs")),
      row("Held by the tables, MB", ofLoad("tableBytes"), megabytes),
      row("Wasm heap after the load, MB", ofLoad("heapBytes"), megabytes),
      row("Wasm heap after the queries, MB", ofLoad("peakHeapBytes"), megabytes),
    ]),
    queryTable("First run, ms", alone, "firstMs"),
    queryTable("Warm, median ms", alone, "warmMs"),
  ];
  if (others.length > 0) tables.push(queryTable(`${others.length} other parameter sets, ms`, acrossSets, "warmMs"));
  return tables;
}
