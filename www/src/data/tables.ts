import type { Database, Field } from "basaltdb";
import { button, element, failure } from "../dom";
import { formatBytes, formatCount } from "../format";
import type { Catalog, Table } from "./catalog";
import { profileColumn } from "./profile";

/** A name that opens to show its `content`. */
export function entryOf(name: string, facts: HTMLElement, preview?: () => void) {
  const content = element("div");
  const details = element("details", {}, element("summary", {}, element("b", { title: name }, name), facts), content);
  const show = preview ? [button("Preview", preview, { className: "quiet", ariaLabel: `Preview ${name}` })] : [];
  return { element: element("div", { className: "table-entry" }, details, ...show), details, content };
}

/** One table in the side panel. It stays in the page while its columns stay the same, and so keeps the focus. */
class Entry {
  readonly element: HTMLElement;
  readonly #facts = element("p", { className: "facts" });

  constructor(db: Database, table: Table, preview: () => void) {
    const entry = entryOf(table.path.join("."), this.#facts, preview);
    entry.content.append(...table.fields.map((field) => columnEntry(db, table, field)));
    entry.details.open = table.path.length === 1;
    this.element = entry.element;
  }

  update({ storage }: Table): void {
    this.#facts.textContent = storage
      ? `${formatCount(storage.rows, "row")} · ${storage.store} · ${formatBytes(storage.bytes)}`
      : "view";
  }
}

/** Makes the content anew each time that `details` is opened. Closing it cancels that. */
export function fillWhenOpened(
  details: HTMLDetailsElement,
  content: HTMLElement,
  label: string,
  make: (signal: AbortSignal) => Promise<HTMLElement[]>,
): void {
  let running: AbortController | undefined;
  details.ontoggle = async () => {
    running?.abort();
    if (!details.open) return;
    running = new AbortController();
    const { signal } = running;
    content.replaceChildren(element("progress", { ariaLabel: label }));
    const parts = await make(signal).catch((error: unknown) => [failure(error)]);
    if (!signal.aborted) content.replaceChildren(...parts);
  };
}

export function columnEntry(db: Database, table: Table, field: Field): HTMLElement {
  const labels = [element("span", { title: field.name }, field.name), element("small", {}, field.type)];
  const profile = element("div", { className: "profile" });
  const details = element("details", { className: "column" }, element("summary", {}, ...labels), profile);
  const label = `Profiling ${field.name}`;
  fillWhenOpened(details, profile, label, async (signal) => {
    // A scan of a remote table may take long, and cost money.
    if (table.path.length > 2) {
      await new Promise<void>((asked) => profile.replaceChildren(button("Scan on the cluster", asked)));
      profile.replaceChildren(element("progress", { ariaLabel: label }));
    }
    return profileColumn(db, table, field, signal);
  });
  return details;
}

/** Keeps `container` showing the catalog's tables. */
export function listTables(db: Database, catalog: Catalog, container: HTMLElement, preview: (table: Table) => void) {
  let entries = new Map<string, Entry>();
  catalog.addEventListener("change", () => {
    const before = entries;
    entries = new Map();
    for (const table of catalog.tables) {
      const shape = JSON.stringify([table.path, table.fields]);
      const entry = before.get(shape) ?? new Entry(db, table, () => preview(table));
      entry.update(table);
      entries.set(shape, entry);
    }
    const shown = Array.from(entries.values(), (entry) => entry.element);
    if (catalog.failure) shown.unshift(failure(catalog.failure));
    if (shown.length === 0) shown.push(element("p", { className: "hint" }, "None yet."));
    const isSame = shown.length === container.childElementCount && shown.every((e, at) => container.children[at] === e);
    if (!isSame) container.replaceChildren(...shown);
  });
}
