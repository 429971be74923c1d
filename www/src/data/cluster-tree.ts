/** The side panel's tree of attached databases. A branch asks the cluster each time that it is opened. */

import type { Database } from "basaltdb";
import { button, element, failure } from "../dom";
import { formatCount } from "../format";
import type { Catalog } from "./catalog";
import type { Path } from "./clusters";
import { columnEntry, entryOf, fillWhenOpened } from "./tables";

/** `container` is hidden while nothing is attached. `url` is that of the proxy, if the notebook is served with one. */
export function listClusters(
  db: Database,
  catalog: Catalog,
  container: HTMLElement,
  preview: (table: { path: Path }) => void,
  url: string | undefined,
): void {
  const { clusters } = catalog;
  const [tree, notice] = [element("div"), element("div")];
  container.append(notice, tree);

  function branch(path: Path): HTMLElement {
    const isTable = path.length === 3;
    const facts = element("p", { className: "facts" });
    const entry = entryOf(path.at(-1) as string, facts, isTable ? () => preview({ path }) : undefined);
    fillWhenOpened(entry.details, entry.content, `Reading ${path.join(".")}`, async () => {
      if (!isTable) {
        const children = await clusters.children(path);
        return children.length > 0 ? children.map(branch) : [element("p", { className: "hint" }, "Empty.")];
      }
      void clusters.rowCount(path).then((rows) => {
        facts.textContent = rows === undefined ? "no statistics" : `about ${formatCount(Math.round(rows), "row")}`;
      });
      const fields = await clusters.fields(path);
      return fields.map((field) => columnEntry(db, { path, fields }, field));
    });
    return entry.element;
  }

  let branches = new Map<string, HTMLElement>();
  function draw(): void {
    container.hidden = url === undefined && clusters.names.length === 0;
    if (JSON.stringify(clusters.names) === JSON.stringify([...branches.keys()])) return;
    branches = new Map(clusters.names.map((name) => [name, branches.get(name) ?? branch([name])]));
    tree.replaceChildren(...branches.values());
  }

  async function connect(address: string): Promise<void> {
    notice.replaceChildren(element("p", { className: "hint" }, "Connecting…"));
    await clusters.attachAll(address).then(
      () => notice.replaceChildren(),
      (error: unknown) =>
        notice.replaceChildren(
          failure(error),
          button("Try again", () => connect(address)),
        ),
    );
    await catalog.refresh();
  }

  catalog.addEventListener("change", draw);
  draw();
  if (url) void connect(url);
}
