/** Where the package's two other files are. Bundlers find these `new URL` expressions, and copy the files they name. */

export interface AssetUrls {
  wasm?: string | URL;
  worker?: string | URL;
}

let chosen: AssetUrls = {};

/** For sites that serve `basalt.wasm` or `worker.js` elsewhere than beside their script. Call it before any `open`. */
export function setAssetUrls(urls: AssetUrls): void {
  chosen = { ...urls };
}

/** A script that is not a module has no `import.meta`, and knows its address only while it first runs. */
export const classicScript = (globalThis.document?.currentScript as HTMLScriptElement | null | undefined)?.src;

/** Before version 8, Vite's development server moves a package's script here, without the files beside it. */
const LEFT_BEHIND = "/node_modules/.vite/deps/";

function locate(override: string | URL | undefined, name: string, bundled: () => URL): URL {
  if (override) return new URL(override, globalThis.location?.href);
  try {
    // Some bundlers give a path that only looks like a URL.
    const url = String(bundled()).replace(LEFT_BEHIND, "/node_modules/basaltdb/pkg/dist/");
    return new URL(url, globalThis.location?.href);
  } catch {
    return new URL(name, classicScript || location.href);
  }
}

export function engineUrl(): URL {
  return locate(chosen.wasm, "basalt.wasm", () => new URL("./basalt.wasm", import.meta.url));
}

export function workerUrl(): URL {
  return locate(chosen.worker, "worker.js", () => new URL("./worker.js", import.meta.url));
}

let launcher: string | undefined;

/** A worker's script must be of the page's origin, but may import one from another. */
export function webWorkerUrl(): string {
  const url = workerUrl();
  if (url.origin === location.origin) return url.href;
  launcher ??= URL.createObjectURL(new Blob([`import ${JSON.stringify(url)};`], { type: "text/javascript" }));
  return launcher;
}
