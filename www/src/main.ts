import { Database } from "basaltdb";
import { byId } from "./dom";
import { acceptDroppedFiles } from "./drop";
import { formatCount, messageOf } from "./format";
import { Importer } from "./importer";
import { Notebook } from "./notebook";
import { previewQuery, TableList } from "./tables";
import { setUpTheme } from "./theme";

function showThreads(db: Database): void {
  const pill = byId("threads", HTMLButtonElement);
  pill.textContent = formatCount(db.info.threads, "thread");
  pill.disabled = false;
  byId("threads-reason", HTMLElement).textContent = db.info.reason;
}

function start(db: Database): void {
  byId("workspace", HTMLElement).inert = false;
  const refresh = () => {
    void tables.refresh();
    // The pool starts at the first heavy work, and the browser may refuse it then.
    showThreads(db);
  };
  const notebook = new Notebook(db, byId("cells", HTMLElement), refresh);
  const tables = new TableList(db, byId("tables", HTMLElement), (table) => notebook.runInNewCell(previewQuery(table)));
  const importer = new Importer(db, byId("imports", HTMLElement), (firstQuery) => {
    refresh();
    notebook.runInNewCell(firstQuery);
  });

  const picker = byId("picker", HTMLInputElement);
  picker.onchange = () => {
    for (const file of picker.files ?? []) importer.addFile(file);
    // Otherwise picking the same file again would be no change.
    picker.value = "";
  };
  byId("pick", HTMLButtonElement).onclick = () => picker.click();
  byId("sample", HTMLButtonElement).onclick = () => importer.addSample();
  byId("add-cell", HTMLButtonElement).onclick = () => notebook.addCell();
  acceptDroppedFiles((file) => importer.addFile(file));
  refresh();
}

function showFatal(error: unknown): void {
  const fatal = byId("fatal", HTMLElement);
  fatal.textContent = `Basalt could not start. ${messageOf(error)}`;
  fatal.hidden = false;
  byId("threads", HTMLButtonElement).hidden = true;
}

setUpTheme(byId("theme", HTMLButtonElement));
Database.open().then(start, showFatal);
