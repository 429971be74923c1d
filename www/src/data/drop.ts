/** Calls `receive` for each file dropped anywhere on the page. */
export function acceptDroppedFiles(receive: (file: File) => void): void {
  const on = (type: "dragover" | "dragleave" | "drop", handle: (event: DragEvent) => void) => {
    const listener = (event: DragEvent) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      event.stopPropagation();
      handle(event);
    };
    // Capturing keeps an editor from pasting the file as SQL.
    window.addEventListener(type, listener, { capture: true });
  };
  const highlight = (wanted: boolean) => document.body.classList.toggle("dropping", wanted);
  on("dragover", () => highlight(true));
  on("dragleave", ({ relatedTarget }) => highlight(relatedTarget !== null));
  on("drop", ({ dataTransfer }) => {
    highlight(false);
    for (const file of dataTransfer?.files ?? []) receive(file);
  });
}
