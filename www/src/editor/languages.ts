import {
  autocompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
  type CompletionSource,
  ifNotIn,
} from "@codemirror/autocomplete";
import { markdownLanguage } from "@codemirror/lang-markdown";
import { keywordCompletionSource, schemaCompletionSource } from "@codemirror/lang-sql";
import { lineNumbers } from "@codemirror/view";
import { sql } from "basaltdb";
import type { Catalog, Table } from "../data/catalog";
import { dialect } from "./dialect";
import type { Language } from "./editor";

export const MARKDOWN: Language = { name: "Markdown", hint: "Write Markdown", extension: markdownLanguage };
export const PIPELINE: Language = { name: "Pipeline", hint: "A pipeline, as JSON", extension: lineNumbers() };

const WORD = /[\p{L}\p{N}_]*$/u;
const KEYWORDS = new Set(dialect.spec.keywords?.split(" "));

/** In quotes, unless it is a plain word and no keyword. */
function asTyped(name: string): string {
  return /^[a-z_]\w*$/i.test(name) && !KEYWORDS.has(name.toLowerCase()) ? name : sql.id(name).text;
}

function columnsOf({ fields }: Table): Completion[] {
  return fields.map(({ name, type }) => ({ label: name, apply: asTyped(name), detail: type, boost: 2 }));
}

/** Tables, and the columns after a table's name or alias. */
async function completeTables(tables: readonly Table[], context: CompletionContext) {
  const names = tables.map((table) => [
    table.path.map((part) => part.replaceAll(".", "\\.")).join("."),
    columnsOf(table),
  ]);
  const found = await schemaCompletionSource({ dialect, schema: Object.fromEntries(names) })(context);
  // After an opening quote, the offers have theirs already.
  if (!found || /["`]/.test(context.state.sliceDoc(found.from, found.from + 1))) return found;
  return { ...found, options: found.options.map((option) => ({ ...option, apply: asTyped(option.label) })) };
}

/** Offers `options` for a word that follows no dot. */
function completeWord(context: CompletionContext, options: () => Completion[]): CompletionResult | null {
  const word = context.matchBefore(WORD);
  if (!word || (!word.text && !context.explicit) || context.state.sliceDoc(word.from - 1, word.from) === ".") {
    return null;
  }
  return { from: word.from, options: options(), validFor: /^[\p{L}\p{N}_]*$/u };
}

/** Functions, and the columns of the tables that the cell names; of every table while it names none. */
function localWords(catalog: Catalog, text: string): Completion[] {
  const named = catalog.tables.filter(({ path }) => text.includes(`${path.at(-1)}`.toLowerCase()));
  const functions = catalog.functions.map(({ name, usage, description }) => {
    return { label: name, apply: `${name}(`, detail: usage ?? undefined, info: description ?? undefined, boost: -2 };
  });
  return [...(named.length > 0 ? named : catalog.tables).flatMap(columnsOf), ...functions];
}

export function sqlLanguage(catalog: Catalog): Language {
  const outsideText = (source: CompletionSource) => ifNotIn(["String", "LineComment", "BlockComment"], source);
  const outsideNames = (source: CompletionSource) => ifNotIn(["QuotedIdentifier", "Number"], source);
  const textOf = ({ state }: CompletionContext) => state.doc.toString().toLowerCase();
  const sources: CompletionSource[] = [
    (context) => completeTables(catalog.tables, context),
    outsideNames((context) => completeWord(context, () => localWords(catalog, textOf(context)))),
    keywordCompletionSource(dialect, true),
    // These are sources of their own, so that the others do not wait for a cluster.
    async (context) => completeTables(await catalog.clusters.namedIn(textOf(context)), context),
    outsideNames(async (context) => {
      const tables = await catalog.clusters.namedIn(textOf(context));
      return completeWord(context, () => tables.flatMap(columnsOf));
    }),
  ];
  const override = sources.map(outsideText);
  return {
    name: "SQL",
    hint: "Type SQL, such as SELECT * FROM range(10)",
    extension: [dialect.extension, lineNumbers(), autocompletion({ override, icons: false })],
  };
}
