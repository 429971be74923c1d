import type { Database, Field } from "basaltdb";
import { button, element, failure } from "../dom";
import { formatBytes, formatCount } from "../format";
import type { Catalog, Table } from "./catalog";
import { profileColumn } from "./profile";

/** One table in the side panel. It stays in the page while its columns stay the same, and so keeps the focus. */
class Entry {
  readonly element: HTMLElement;
  readonly #facts = element("p", { className: "facts" });

  constructor(db: Database, table: Table, preview: () => void) {
    const name = table.path.join(".");
    const columns = table.fields.map((field) => columnEntry(db, table, field));
    const summary = element("summary", {}, element("b", { title: name }, name), this.#facts);
    const show = button("Preview", preview, { className: "quiet", ariaLabel: `Preview ${name}` });
    const details = element("details", { open: table.path.length === 1 }, summary, element("div", {}, ...columns));
    this.element = element("div", { className: "table-entry" }, details, show);
  }

  update({ path, storage }: Table): void {
    this.#facts.textContent = storage
      ? `${formatCount(storage.rows, "row")} · ${storage.store} · ${formatBytes(storage.bytes)}`
      : path.length > 2
        ? "remote"
        : "view";
  }
}

/** The profile is computed each time that the column is opened. */
function columnEntry(db: Database, table: Table, field: Field): HTMLElement {
  const labels = [element("span", { title: field.name }, field.name), element("small", {}, field.type)];
  const profile = element("div", { className: "profile" });
  const details = element("details", { className: "column" }, element("summary", {}, ...labels), profile);
  let running: AbortController | undefined;
  details.ontoggle = async () => {
    running?.abort();
    if (!details.open) return;
    running = new AbortController();
    const { signal } = running;
    profile.replaceChildren(element("progress", { ariaLabel: `Profiling ${field.name}` }));
    const parts = await profileColumn(db, table, field, signal).catch((error: unknown) => [failure(error)]);
    if (!signal.aborted) profile.replaceChildren(...parts);
  };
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
