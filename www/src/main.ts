import { Database } from "basaltdb";
import { Catalog, type Table } from "./data/catalog";
import { listClusters } from "./data/cluster-tree";
import { acceptDroppedFiles } from "./data/drop";
import { Importer } from "./data/importer";
import { listTables } from "./data/tables";
import { byId, onFilesPicked } from "./dom";
import { formatBytes, formatCount, messageOf } from "./format";
import { Library } from "./notebook/library";
import { Notebook } from "./notebook/notebook";
import { setUpTheme } from "./theme";

const DATABASE_PATH = "basalt-notebook";

function warn(message: string): void {
  Object.assign(byId("warning", HTMLElement), { textContent: message, hidden: false });
}

/** Some private windows have no storage. The notebook still works there, and says what it cannot keep. */
async function openDatabase(): Promise<Database> {
  try {
    return await Database.open({ path: DATABASE_PATH, allowUrls: true });
  } catch (error) {
    const db = await Database.open({ allowUrls: true });
    warn(`Tables will last only until this tab closes, since the stored ones could not be opened. ${messageOf(error)}`);
    return db;
  }
}

async function showResources(db: Database): Promise<void> {
  // The pool starts at the first heavy work, and the browser may refuse it then.
  byId("threads", HTMLButtonElement).textContent = formatCount(db.info.threads, "thread");
  byId("threads-reason", HTMLElement).textContent = db.info.reason;
  const { memoryUsed, memoryLimit } = await db.status();
  byId("memory", HTMLElement).textContent = `${formatBytes(memoryUsed)} of ${formatBytes(memoryLimit)}`;
}

function start(db: Database): void {
  for (const part of document.querySelectorAll<HTMLElement>("[inert]")) part.inert = false;
  const catalog = new Catalog(db);
  const notebook = new Notebook(byId("cells", HTMLElement), { db, catalog, edited: () => library.save() });
  const library = new Library(notebook, byId("notebooks", HTMLSelectElement));
  const preview = async (table: Pick<Table, "path">) => {
    // All of a remote table could be far more than a tab holds.
    notebook.runInNewCell(`SELECT * FROM ${await catalog.spell(table)}${table.path.length > 2 ? " LIMIT 1000" : ""}`);
  };
  const importer = new Importer(db, byId("imports", HTMLElement), (table) => {
    void catalog.refresh();
    void preview({ path: [table] });
  });
  listTables(db, catalog, byId("tables", HTMLElement), preview);
  const proxy = document.querySelector<HTMLMetaElement>("meta[name=trino]")?.content;
  listClusters(db, catalog, byId("clusters", HTMLElement), preview, proxy);
  catalog.addEventListener("change", () => catalog.failure || showResources(db));

  const receive = (file: File) => (/\.(md|markdown)$/i.test(file.name) ? library.openFile(file) : importer.add(file));
  const [picker, opener] = [byId("picker", HTMLInputElement), byId("opener", HTMLInputElement)];
  acceptDroppedFiles(receive);
  onFilesPicked(picker, receive);
  onFilesPicked(opener, (file) => library.openFile(file));
  const address = byId("address", HTMLInputElement);
  byId("from-address", HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    void importer.add(new URL(address.value));
    address.value = "";
  };

  const actions = {
    pick: () => picker.click(),
    "run-all": () => notebook.runAll(),
    new: () => library.create(),
    open: () => opener.click(),
    save: () => library.saveFile(),
    tour: () => library.openTour(),
    remove: () => library.remove(),
  };
  for (const [id, action] of Object.entries(actions)) byId(id, HTMLButtonElement).onclick = action;
  addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
    const isTyping = (target as Element).closest("input, .cm-editor");
    if (key === "z" && (ctrlKey || metaKey) && !isTyping) notebook.undelete();
  });
  // Another tab may have changed the tables meanwhile.
  addEventListener("focus", () => catalog.refresh());
  void catalog.refresh();
}

setUpTheme(byId("theme", HTMLButtonElement));
openDatabase()
  .then(start)
  .catch((error: unknown) => warn(`Basalt could not start. ${messageOf(error)}`));
// Without it the site still works, though not offline.
if (import.meta.env.PROD) navigator.serviceWorker?.register("offline.js").catch(() => {});
