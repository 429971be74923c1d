/** The service worker. It keeps every file of one build, so that the site opens without a network. */

interface WorkerEvent extends Event {
  readonly request: Request;
  waitUntil(work: Promise<unknown>): void;
  respondWith(response: Promise<Response>): void;
}

/** The build puts this in front of the script. */
declare const BUILD: { name: string; files: string[] };

const scope = self as unknown as {
  registration: ServiceWorkerRegistration;
  addEventListener(type: "install" | "activate" | "fetch", listener: (event: WorkerEvent) => void): void;
};
// Several copies of the site, under different paths, share one origin's caches.
const prefix = `basalt ${scope.registration.scope} `;
const cacheName = prefix + BUILD.name;

async function dropOldBuilds(): Promise<void> {
  for (const name of await caches.keys()) if (name.startsWith(prefix) && name !== cacheName) await caches.delete(name);
}

async function answer(request: Request): Promise<Response> {
  const cache = await caches.open(cacheName);
  if (request.mode !== "navigate") return (await cache.match(request, { ignoreVary: true })) ?? fetch(request);
  // The page comes from the network while there is one, so that a new build is seen at once.
  return fetch(request).catch(async () => (await cache.match("index.html", { ignoreVary: true })) ?? Response.error());
}

const own = new Set(["", ...BUILD.files].map((file) => new URL(file, scope.registration.scope).pathname));
const fresh = BUILD.files.map((file) => new Request(file, { cache: "no-cache" }));
scope.addEventListener("install", (event) => event.waitUntil(caches.open(cacheName).then((c) => c.addAll(fresh))));
scope.addEventListener("activate", (event) => event.waitUntil(dropOldBuilds()));
scope.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  if (origin === location.origin && own.has(pathname)) event.respondWith(answer(event.request));
});
