/** SQL that makes the same tables in every engine. */

const PRIME = 2147483647;

/** A whole number from 1 to `count` that looks random, and is the same in every engine. `seed` picks the sequence. */
export function draw(seed, count) {
  const linear = `((i * ${48271 + 69621 * seed} + ${seed * 7919}) % ${PRIME})`;
  return `((${linear} * ${linear}) % ${PRIME} % ${count} + 1)`;
}

export const whole = (seed, count) => `${draw(seed, count)}::INTEGER`;
export const fraction = (seed) => `${draw(seed, 100_000_000)}::DOUBLE / 1000000`;
export const label = (number, digits) => `'id' || lpad(${number}::VARCHAR, ${digits}, '0')`;
export const create = (table, rows, columns) =>
  `CREATE TABLE ${table} AS SELECT ${columns.join(", ")} FROM range(${rows}) AS numbers(i)`;

/** A product of two draws makes low numbers far more frequent than high ones. It uses `seed` and the next. */
export const skewed = (seed, count) => `(${draw(seed, count)} * ${draw(seed + 1, count)} // ${count})`;

/** A query whose answer is too large to fetch: it is stored as a table, and its count and these sums are checked. */
export function stored(sql, numbers) {
  const sums = numbers.map((number) => `sum(${number})::DOUBLE`);
  return { sql: `CREATE TABLE answer AS ${sql}`, check: `SELECT count(*), ${sums.join(", ")} FROM answer` };
}
