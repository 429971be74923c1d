import { describe, invalidArgument } from "./errors.js";
import type { Parameter } from "./values.js";

/** SQL text with its values kept apart. Every call accepts one in place of text. */
export class Fragment {
  /** @internal */
  constructor(
    /** The SQL, with `?` for each value. */
    readonly text: string,
    readonly params: readonly Parameter[],
  ) {}
}

/** Concatenates fragments as SQL and everything else as bound values. */
function concatenate(parts: readonly (Parameter | Fragment)[]): Fragment {
  let text = "";
  const params: Parameter[] = [];
  for (const part of parts) {
    if (part instanceof Fragment) {
      text += part.text;
      for (const value of part.params) params.push(value);
    } else {
      text += "?";
      params.push(part);
    }
  }
  return new Fragment(text, params);
}

/** A template tag that binds its values and nests other fragments: `` sql`SELECT * FROM t WHERE a = ${a}` ``. */
export function sql(strings: TemplateStringsArray, ...values: (Parameter | Fragment)[]): Fragment {
  if (!Array.isArray(strings?.raw)) {
    throw invalidArgument("sql is a template tag: write sql`SELECT …`. To run text, call query(text, params).");
  }
  const parts: (Parameter | Fragment)[] = [];
  strings.raw.forEach((raw, index) => {
    parts.push(new Fragment(strings[index] ?? raw, []));
    if (index < values.length) parts.push(values[index] as Parameter | Fragment);
  });
  return concatenate(parts);
}

/** A quoted name of a table or column. Several names are joined with dots. */
sql.id = (...names: [string, ...string[]]): Fragment => {
  const quoted = (names.length > 0 ? names : [undefined]).map((name) => {
    if (typeof name !== "string" || name === "") throw invalidArgument(`sql.id needs a name, not ${describe(name)}.`);
    return `"${name.replaceAll('"', '""')}"`;
  });
  return new Fragment(quoted.join("."), []);
};

/** Values and fragments with `separator` between them. The separator is SQL, never a bound value. */
sql.join = (items: Iterable<Parameter | Fragment>, separator: string | Fragment = ", "): Fragment => {
  const between = separator instanceof Fragment ? separator : new Fragment(separator, []);
  return concatenate(Array.from(items).flatMap((item, index) => (index === 0 ? [item] : [between, item])));
};

/** The text and values of a call that was given either text with parameters, or a fragment. */
export function toFragment(statement: string | Fragment, params: readonly Parameter[] | undefined | null): Fragment {
  const values = params ?? [];
  if (!Array.isArray(values)) {
    throw invalidArgument(
      `Parameters go in an array, not ${describe(values)}. Options come third: (sql, [], options).`,
    );
  }
  if (typeof statement === "string") return new Fragment(statement, values);
  if (!(statement instanceof Fragment)) {
    throw invalidArgument(`SQL must be a string or a sql\`…\` fragment, not ${describe(statement)}.`);
  }
  if (values.length > 0) throw invalidArgument("A sql`…` fragment carries its own values; pass no parameters with it.");
  return statement;
}
