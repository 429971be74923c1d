/** Where the package's two other files are. Bundlers find these `new URL` expressions, and copy the files they name. */

export function engineUrl(): URL {
  return new URL("./basalt.wasm", import.meta.url);
}

export function workerUrl(): URL {
  return new URL("./worker.js", import.meta.url);
}

let launcher: string | undefined;

/** A worker's script must be of the page's origin, but may import one from another. */
export function webWorkerUrl(): string {
  const url = new URL(String(workerUrl()), location.href);
  if (url.origin === location.origin) return url.href;
  launcher ??= URL.createObjectURL(new Blob([`import ${JSON.stringify(url)};`], { type: "text/javascript" }));
  return launcher;
}
