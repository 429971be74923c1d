/** Whether a `Field`'s type is an integer, a decimal or a floating-point number. */
export function isNumericType(type: string): boolean {
  return /^(U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\))$/.test(type);
}

/** A type, taken apart. `name` is `LIST`, `STRUCT` or `TUPLE` if it has children, and else its whole spelling. */
export interface TypeTree {
  name: string;
  /** A list's one child is `item`, and the fields of a tuple are named by position. */
  children: { name: string; type: TypeTree }[];
}

export function parseType(text: string): TypeTree {
  let at = 0;
  const take = (pattern: RegExp) => {
    pattern.lastIndex = at;
    const match = pattern.exec(text);
    at += match?.[0].length ?? 0;
    return match;
  };
  const parse = (): TypeTree => {
    const opening = take(/(STRUCT|TUPLE)\(/y)?.[1];
    let type: TypeTree = { name: opening ?? take(/[A-Z_ ]+(\(\d+,\d+\))?/y)?.[0] ?? "", children: [] };
    for (let more = opening !== undefined; more; more = take(/, |\)/y)?.[0] === ", ") {
      const [, plain, quoted] = (opening === "STRUCT" && take(/(\w+) |"((?:[^"]|"")*)" /y)) || [];
      const name = plain ?? quoted?.replaceAll('""', '"') ?? String(type.children.length + 1);
      type.children.push({ name, type: parse() });
    }
    while (take(/\[\]/y)) type = { name: "LIST", children: [{ name: "item", type }] };
    return type;
  };
  return parse();
}
