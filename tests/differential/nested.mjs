/** Random tables and queries over lists, structs, JSON, UUIDs and times in a zone. Results are compared as text. */

const ZONES = ["UTC", "America/New_York", "Europe/Oslo", "Australia/Lord_Howe", "Asia/Kathmandu"];
const CLOCK_CHANGES = [
  "2024-03-10 07:00",
  "2024-11-03 06:00",
  "2024-03-31 01:00",
  "2024-10-27 01:00",
  "2024-04-06 15:00",
];
const INTERVALS = ["1 day", "1 month", "90 minutes", "2 days 3 hours", "1 year 1 day"];
const PATHS = ["a", "$.a", "$.b[0]", "$[1]", "$[#-1]", "$.a.b", "/b/1", "$"];

/** A literal of each type, as DuckDB names the type. */
function literals(random) {
  const { pick, several } = random;
  const orNull = (make) => () => (random.chance(0.15) ? "NULL" : make());
  const integer = orNull(() => pick([0, 1, 1, 2, 3, -1, 255, 256, -257, 70000]));
  const text = orNull(() => `'${pick(["a", "a", "b", "ab", "", " ", "a,b", "é", "null", "it''s", "[x]", "\\"])}'`);
  const list = (item) => orNull(() => `[${several(0, 3, item).join(", ")}]`);
  const document = (depth) =>
    random.choose([
      [2, () => pick(["1", "-2.50", '"x"', '"\\u00e9\\n"', "true", "null"])],
      [depth, () => `[${several(0, 3, () => document(depth - 1)).join(", ")}]`],
      [depth, () => `{${several(0, 2, (index) => `"${"ab"[index]}": ${document(depth - 1)}`).join(" ,")}}`],
    ]);
  const instant = () => Date.parse(`${pick(CLOCK_CHANGES)}Z`) + pick([-25, -24, -1, -0.5, 0, 0.5, 1, 24]) * 3_600_000;
  return {
    INTEGER: integer,
    VARCHAR: text,
    "INTEGER[]": list(integer),
    "VARCHAR[]": list(text),
    "INTEGER[][]": list(list(integer)),
    "STRUCT(n INTEGER, l VARCHAR[])": orNull(() => `{n: ${integer()}, l: ${list(text)()}}`),
    JSON: orNull(() => `'${document(3)}'`),
    UUID: orNull(() => `'${pick([..."078f"]).repeat(16)}${pick([..."08"]).repeat(16)}'`),
    TIME: orNull(() => `'${pick(["00:00", "09:30:00.5", "23:59:59.999999"])}'`),
    TIMESTAMP_NS: orNull(() => `'${pick(["1969-12-31", "2024-02-29"])} 12:00:00.${pick([0, "000000001", 123456789])}'`),
    TIMESTAMPTZ: orNull(() => `'${new Date(instant()).toISOString()}'`),
  };
}

const LISTS = { "INTEGER[]": "INTEGER", "VARCHAR[]": "VARCHAR", "INTEGER[][]": "INTEGER[]" };
const RECORD = "STRUCT(n INTEGER, l VARCHAR[])";

/** Ways to compute each type. `of(type)` writes an operand. */
function recipes({ pick }, of) {
  const position = () => pick([1, 1, 2, 3, 0, -1, -2, 9]);
  const anyList = () => pick(Object.keys(LISTS));
  const [instant, interval] = [() => of("TIMESTAMPTZ"), () => `INTERVAL '${pick(INTERVALS)}'`];
  const all = {
    INTEGER: [
      () => `len(${of(anyList())})::INTEGER`,
      () => `list_position(${of("INTEGER[]")}, ${of("INTEGER")})`,
      () => `(${of(RECORD)}).n`,
      () => `json_array_length(${of("JSON")})::INTEGER`,
      () => `${pick(["hour", "day", "dayofweek", "timezone"])}(${instant()})::INTEGER`,
      () => `date_diff('${pick(["day", "month", "minute"])}', ${instant()}, ${instant()})::INTEGER`,
    ],
    VARCHAR: [
      () => `array_to_string(${of(pick(["INTEGER[]", "VARCHAR[]"]))}, '-')`,
      () => `(${of("JSON")} ->> '${pick(PATHS)}')`,
      () => `json_type(${of("JSON")})`,
      () => `(${of(pick([anyList(), RECORD, "TIMESTAMPTZ", "TIMESTAMP_NS", "UUID"]))})::VARCHAR`,
      () => `(${instant()} - ${instant()})::VARCHAR`,
    ],
    "INTEGER[]": [
      () => `flatten(${of("INTEGER[][]")})`,
      () => `list_transform(${of("INTEGER[]")}, lambda x: x % 7 + i)`,
    ],
    "VARCHAR[]": [
      () => `string_split(${of("VARCHAR")}, ',')`,
      () => `(${of(RECORD)}).l`,
      () => `json_keys(${of("JSON")})`,
      () => `(${of("VARCHAR[]")})::VARCHAR::VARCHAR[]`,
    ],
    "INTEGER[][]": [],
    [RECORD]: [() => `{n: ${of("INTEGER")}, l: ${of("VARCHAR[]")}}`],
    JSON: [() => `(${of("JSON")} -> '${pick(PATHS)}')`, () => `to_json(${of(pick([anyList(), RECORD, "TIME"]))})`],
    TIME: [() => `(${of("TIME")} ${pick(["+", "-"])} ${interval()})`],
    TIMESTAMPTZ: [
      () => `(${instant()} ${pick(["+", "-"])} ${interval()})`,
      () => `date_trunc('${pick(["hour", "day", "week", "month"])}', ${instant()})`,
      () => `(${instant()} AT TIME ZONE '${pick(ZONES)}' AT TIME ZONE '${pick(ZONES)}')`,
      () => `time_bucket(INTERVAL '${pick(["1 day", "1 month", "5 hours"])}', ${instant()}, '${pick(ZONES)}')`,
    ],
  };
  for (const [list, item] of Object.entries(LISTS)) {
    all[item].push(() => `(${of(list)})[${position()}]`);
    all[list].push(
      () => `[${of(item)}, ${of(item)}]`,
      () => `(${of(list)})[${position()}:${position()}]`,
      () => `list_concat(${of(list)}, ${of(list)})`,
      () => `list_append(${of(list)}, ${of(item)})`,
      () => `${pick(["list_sort", "list_reverse_sort", "list_reverse"])}(${of(list)})`,
      () => `list_sort(list_distinct(${of(list)}))`,
      () => `list_filter(${of(list)}, lambda x: x ${pick(["<", "<>"])} ${of(item)})`,
    );
  }
  return all;
}

function randomQuery(random, columns) {
  const { pick } = random;
  const values = literals(random);
  const write = (type, depth) => {
    const ways = depth > 0 ? (recipes(random, (operand) => write(operand, depth - 1))[type] ?? []) : [];
    return random.choose([
      [3, () => columns[type]],
      [1, () => `CAST(${values[type]()} AS ${type})`],
      [ways.length && 5, () => pick(ways)()],
    ]);
  };
  const [type, other] = [pick(Object.keys(columns)), pick(Object.keys(columns))];
  const [value, list] = [write(type, 2), pick(Object.keys(LISTS))];
  const test = `${write(other, 1)} ${pick(["=", "<", ">=", "<>", "IS DISTINCT FROM"])} ${write(other, 1)}`;
  const [sql, ordered] = pick([
    [`SELECT i, (${value})::VARCHAR FROM t`],
    [`SELECT i, (${value})::VARCHAR FROM t WHERE ${test}`],
    [`SELECT i FROM t ORDER BY coalesce(${columns[type]}, ${value}) ${pick(["", "DESC", "NULLS FIRST"])}, i`, true],
    [
      `SELECT k::VARCHAR, min(v)::VARCHAR, count(DISTINCT v) FROM (SELECT ${value} AS k, ${write(other, 1)} AS v FROM t) GROUP BY k`,
    ],
    [`SELECT a.i, b.i FROM t a JOIN (SELECT i, ${value} AS k FROM t) b ON a.${columns[type]} = b.k`],
    [`SELECT i, v::VARCHAR, n FROM t, unnest(${write(list, 2)}) WITH ORDINALITY u(v, n)`],
    [`SELECT i, unnest(${write(list, 1)})::VARCHAR, unnest(${write("INTEGER[]", 1)}) FROM t WHERE ${test}`],
  ]);
  return { sql, ordered };
}

/** Gives `{ setUp, nextQuery }`. */
export function nestedWorkload(random) {
  const values = Object.entries(literals(random));
  const columns = Object.fromEntries(values.map(([type], index) => [type, `c${index}`]));
  const row = (index) => `(${index}, ${values.map(([type, make]) => `CAST(${make()} AS ${type})`).join(", ")})`;
  const setUp = [
    `SET TimeZone = '${random.pick(ZONES)}'`,
    `CREATE OR REPLACE TABLE t (i INTEGER, ${values.map(([type]) => `${columns[type]} ${type}`).join(", ")})`,
    `INSERT INTO t VALUES ${random.several(1, 25, row).join(", ")}`,
  ];
  return { setUp, nextQuery: () => randomQuery(random, columns) };
}
