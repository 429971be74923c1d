/** Checks a pipeline's options, and fills in their defaults. src/engine/src/dispatch/pipeline_setup.rs reads the result. */

import { describe, invalidArgument } from "../errors.js";
import { check, isObject, LOAD_RULES, ofType, oneOf, type Rule, wholeNumberUpTo } from "../options.js";
import { hasTag } from "../parameters.js";
import type * as Types from "./types.js";

type Loose = Record<string, unknown>;
export type AnyInput = Partial<Types.SourceInput & Types.PathInput & Types.WebSocketInput & Types.EventsInput> & {
  name: string;
};

export interface Step extends Loose {
  kind: string;
  name: string;
  workers: number;
  call?: Types.BatchCallback;
  writable?: WritableStream;
}

export interface Setup {
  inputs: AnyInput[];
  steps: Step[];
  /** The other options, as the engine takes them. */
  settings: Loose & { queueBytes: number };
}

const ANY: Rule = { accepts: () => true, expected: "" };
const TEXT: Rule = {
  accepts: (value) => typeof value === "string" && value !== "",
  expected: "a string that is not empty",
};
const TEXTS: Rule = {
  accepts: (value) => listOf(value).length > 0 && listOf(value).every(TEXT.accepts),
  expected: "a string, or an array of strings",
};
const ADDRESS: Rule = {
  accepts: (value) => TEXT.accepts(value) || value instanceof URL,
  expected: "a string or a URL",
};
const [FLAG, FUNCTION, COUNT] = [ofType("boolean"), ofType("function"), wholeNumberUpTo(2 ** 31 - 1)];
const COUNT_OR_ZERO: Rule = { accepts: (value) => value === 0 || COUNT.accepts(value), expected: "a whole number" };
const { types, encoding, headers, fetch, names, onConflict, signal } = LOAD_RULES;

const STATION = { name: TEXT, workers: wholeNumberUpTo(64) };
const INPUT = { name: TEXT, format: oneOf("lines", "jsonl", "csv", "objects"), types, delimiter: TEXT, names };
const CONNECTED = { reconnect: FLAG, bufferBytes: COUNT };
const INPUTS: Record<string, Record<string, Rule>> = {
  source: { source: ANY, encoding, headers, fetch },
  path: { path: ADDRESS, encoding, follow: FLAG, from: oneOf("start", "end"), pollMs: COUNT },
  websocket: { websocket: ADDRESS, ...CONNECTED, protocols: TEXTS, onOpen: FUNCTION, WebSocket: FUNCTION },
  events: { events: ADDRESS, ...CONNECTED, event: TEXTS, headers, fetch },
};

interface FilterForm {
  /** The option that a value other than an object stands for. It is required, unless it has a default. */
  main: string;
  rules: Record<string, Rule>;
  defaults?: Loose;
}

const field = "message";
const FILTERS: Record<string, FilterForm> = {
  multiline: {
    main: "pattern",
    rules: { pattern: TEXT, what: oneOf("previous", "next"), negate: FLAG, maxLines: COUNT, timeoutMs: COUNT },
    defaults: { maxLines: 500, timeoutMs: 1000 },
  },
  grok: {
    main: "pattern",
    rules: { pattern: TEXTS, field: TEXT, definitions: { ...types, expected: "an object of patterns" } },
    defaults: { field },
  },
  date: {
    main: "field",
    rules: { field: TEXT, formats: TEXTS, target: TEXT, timezone: TEXT },
    defaults: { formats: "ISO8601" },
  },
  json: { main: "field", rules: { field: TEXT, types }, defaults: { field } },
  kv: {
    main: "field",
    rules: { field: TEXT, separator: TEXT, assign: TEXT, types },
    defaults: { field, separator: " ", assign: "=" },
  },
  where: { main: "where", rules: { where: TEXT } },
  select: { main: "select", rules: { select: TEXT } },
  shed: { main: "policy", rules: { policy: oneOf("newest", "oldest", "sample") } },
  function: { main: "call", rules: { call: FUNCTION } },
};
const TABLE = { onConflict, evolve: FLAG };
const OUTPUTS: Record<string, Record<string, Rule>> = {
  table: { table: TEXT, ...TABLE },
  stream: { stream: TEXT, ...TABLE },
  callback: { callback: FUNCTION },
  writable: {
    writable: {
      accepts: (value) => value instanceof WritableStream && !value.locked,
      expected: "a WritableStream that is not locked",
    },
  },
};
const PIPELINE = {
  name: TEXT,
  input: ANY,
  filters: { accepts: Array.isArray, expected: "an array" },
  output: ANY,
  deadLetter: {
    accepts: (value: unknown) => TEXT.accepts(value) || isObject(value),
    expected: "a table's name, or { table, maxRows }",
  },
  ordered: FLAG,
  batchRows: wholeNumberUpTo(65_536),
  queueBytes: COUNT,
  flushMs: COUNT_OR_ZERO,
  signal,
};

export function listOf<T>(value: T | readonly T[] | undefined): readonly T[] {
  return value === undefined ? [] : Array.isArray(value) ? value : [value as T];
}

function pairs(object: unknown): string[] | undefined {
  return object === undefined ? undefined : Object.entries(object as Record<string, string>).flat();
}

export function defined(object: Loose): Loose {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
}

/** The one key of `kinds` that the object has. */
function kindOf(what: string, given: unknown, kinds: Loose): string {
  const found = isObject(given) ? Object.keys(kinds).filter((kind) => given[kind] !== undefined) : [];
  if (found.length === 1) return found[0] as string;
  const has = isObject(given) ? `{ ${Object.keys(given).join(", ")} }` : describe(given);
  throw invalidArgument(`${what} must have exactly one of ${Object.keys(kinds).join(", ")}, but is ${has}.`);
}

function isPlain(value: unknown): value is Loose {
  return (
    hasTag(value, "Object") && !(Symbol.asyncIterator in (value as object)) && !(Symbol.iterator in (value as object))
  );
}

function isColumns(value: Loose): boolean {
  const columns = Object.values(value);
  const isWrapped = Array.isArray(value.source) && Object.keys(value).every((key) => key === "source" || key in INPUT);
  return (
    columns.length > 0 &&
    !isWrapped &&
    columns.every((column) => Array.isArray(column) || ArrayBuffer.isView(column)) &&
    !(value.source instanceof Uint8Array)
  );
}

/** An array holds rows or lines, unless each item is an input. A row with `path` and other keys is a row. */
function isInput(value: unknown): boolean {
  if (!isPlain(value)) return typeof value === "object" && value !== null;
  const fits = ([kind, own]: [string, Record<string, Rule>]) => {
    const rules: Record<string, Rule> = { ...own, ...INPUT };
    return kind in value && Object.entries(defined(value)).every(([key, option]) => rules[key]?.accepts?.(option));
  };
  return Object.entries(INPUTS).some(fits);
}

function readInput(given: unknown): AnyInput {
  const input = isPlain(given) && !isColumns(given) ? given : { source: given };
  check("an input", input, { ...INPUTS[kindOf("An input", input, INPUTS)], ...INPUT });
  if ((input.delimiter ?? input.names) !== undefined && input.format !== "csv") {
    throw invalidArgument('delimiter and names apply only to an input with format: "csv".');
  }
  if (input.follow && input.encoding) throw invalidArgument("A followed file must be UTF-8, so it takes no encoding.");
  return { ...input, name: (input.name as string | undefined) ?? "input" };
}

function readFilter(given: unknown, threads: number): Step {
  const filter = (typeof given === "function" ? { function: given } : given) as Loose;
  const kind = kindOf("A filter", filter, FILTERS);
  const { main, rules, defaults } = FILTERS[kind] as FilterForm;
  // The options of a filter may stand beside its main one.
  const { [kind]: value, name = kind, workers = kind === "function" ? 1 : threads, ...beside } = filter;
  const own = {
    ...defaults,
    ...defined({ ...beside, ...(isObject(value) ? value : { [main]: value === true ? undefined : value }) }),
  };
  check("a filter", { name, workers }, STATION);
  check(`the filter ${kind}`, own, rules);
  if (own[main] === undefined) throw invalidArgument(`The filter ${kind} needs the option "${main}".`);
  const derived = {
    sql: own.where ?? own.select,
    patterns: listOf(own.pattern),
    formats: listOf(own.formats),
    target: own.target ?? own.field,
    types: pairs(own.types),
    definitions: pairs(own.definitions),
  };
  return { ...own, ...derived, kind, name, workers } as Step;
}

function readOutput(given: unknown, threads: number): Step {
  const wrapped = given instanceof WritableStream ? { writable: given } : given;
  const output = (typeof given === "function" ? { callback: given } : wrapped) as Loose;
  const kind = kindOf("An output", output, OUTPUTS);
  check("an output", output, { ...OUTPUTS[kind], ...STATION });
  const { callback: call, stream, table = stream, name = "output", workers = table ? threads : 1, ...rest } = output;
  const evolve = rest.evolve ?? (stream ? false : undefined);
  return { ...rest, kind: table ? "table" : kind, call, table, evolve, name, workers } as Step;
}

export function readSetup(options: Types.PipelineOptions, threads: number): Setup {
  check("pipeline", options, PIPELINE);
  const {
    name,
    input,
    filters = [],
    output,
    deadLetter,
    batchRows = 4096,
    queueBytes = 4 << 20,
    flushMs = 50,
  } = options;
  if (input === undefined || listOf(output).length === 0)
    throw invalidArgument("A pipeline needs an input and an output.");
  const isSeveral =
    Array.isArray(input) && input.some(isInput) && input.every((one) => typeof one === "string" || isInput(one));
  const inputs = (isSeveral ? input : [input]).map(readInput);
  const outputs = listOf(output).map((one) => readOutput(one, threads));
  const steps = [...filters.map((filter) => readFilter(filter, threads)), ...outputs];
  const taken = new Set(["parse", "deadLetter"]);
  for (const station of [...inputs, ...steps]) {
    const wanted = station.name;
    for (let suffix = 2; taken.has(station.name); suffix++) station.name = `${wanted}_${suffix}`;
    taken.add(station.name);
  }
  const letters = typeof deadLetter === "string" ? { table: deadLetter } : (deadLetter ?? {});
  check("deadLetter", letters, { table: TEXT, maxRows: COUNT_OR_ZERO });
  const settings = {
    name,
    // A stored position must have all that is committed before it, and nothing after it.
    ordered: options.ordered !== false || inputs.some((one) => one.follow),
    batchRows,
    queueBytes,
    flushMs,
    deadLetter: letters.table ?? "dead_letters",
    maxDeadLetters: letters.maxRows ?? 10_000,
    createsDeadLetter: deadLetter !== undefined,
  };
  return { inputs, steps, settings };
}

/** `facts` has what only an opened input knows. Tables come last, so that a commit follows the other outputs. */
export function forEngine({ inputs, steps, settings }: Setup, facts: readonly Loose[]): Loose {
  const describeInput = ({ name, format, types, delimiter, names }: AnyInput, index: number) =>
    defined({ name, format, types: pairs(types), delimiter, names, ...facts[index] });
  const inOrder = steps.toSorted((one, other) => Number(one.kind === "table") - Number(other.kind === "table"));
  return defined({
    ...settings,
    inputs: inputs.map(describeInput),
    steps: inOrder.map((step) => defined({ ...step, call: undefined, writable: undefined })),
  });
}
