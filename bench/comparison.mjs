/** The tables of one comparison. A ratio is DuckDB's figure over Basalt's, so that more is better. */

import { geometricMean, megabytes, milliseconds, ratio, table } from "./report.mjs";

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

/** Each row is a name, a function that takes its figure out of a run, and perhaps a format for the figure. */
function renderRows(columns, heading, rows, extraRows = []) {
  const cells = rows.map(([name, read, format = milliseconds]) => [
    name,
    ...columns.map((column) => (column.isRatio ? ratio : format)(column.value(read))),
  ]);
  return table([heading, ...columns.map((column) => column.heading)], [...cells, ...extraRows]);
}

/** `groups` holds one list of queries per row, which shows the geometric mean of their `field`. */
export function renderQueries(comparison, heading, groups, field) {
  const columns = createColumns(comparison);
  const meanOf = (queries) => (run) => geometricMean(queries.map(({ id }) => run.queries[id]?.[field]));
  const rows = groups.map((queries) => [queries[0].name ?? `Q${queries[0].number}`, meanOf(queries)]);
  rows.push(["Geometric mean", meanOf(groups.flat())]);
  const lowest = (column) => Math.min(...groups.flat().map((query) => column.value(meanOf([query]))));
  const lowestRow = ["Lowest ratio", ...columns.map((column) => (column.isRatio ? ratio(lowest(column)) : ""))];
  return renderRows(columns, heading, rows, columns.some(({ isRatio }) => isRatio) ? [lowestRow] : []);
}

export function renderTpch(comparison) {
  const queryTable = (heading, groups, field) => renderQueries(comparison, heading, groups, field);
  const [standard, ...others] = comparison.sets;
  const alone = standard.map((query) => [query]);
  const acrossSets = standard.map((_, at) => others.map((set) => set[at]));
  // A baseline may have loaded other tables than this run did.
  const ofLoad = (field) => (run) => (String(run.tables) === String(comparison.ours[0].tables) ? run[field] : NaN);
  const tables = [
    renderRows(createColumns(comparison), "Load", [
      ["From CSV, ms", ofLoad("loadMs")],
      ["Held by the tables, MB", ofLoad("tableBytes"), megabytes],
      ["Wasm heap after the load, MB", ofLoad("heapBytes"), megabytes],
      ["Wasm heap after the queries, MB", ofLoad("peakHeapBytes"), megabytes],
    ]),
    queryTable("First run, ms", alone, "firstMs"),
    queryTable("Warm, median ms", alone, "warmMs"),
  ];
  if (others.length > 0) tables.push(queryTable(`${others.length} other parameter sets, ms`, acrossSets, "warmMs"));
  return tables;
}
