import { openEngine } from "../engines/index.mjs";

export async function timed(work) {
  const start = performance.now();
  const value = await work();
  return { value, ms: performance.now() - start };
}

export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Opens an engine, declares the schema and loads each `{ table, source }`, one after another. */
export async function openLoaded({ engine: name, threads, path, key, schema, files }) {
  const engine = await openEngine(name, { threads, path, key });
  await engine.execute(schema);
  const { ms } = await timed(async () => {
    for (const { table, source } of files) await engine.load(table, source);
  });
  return { engine, loadMs: ms };
}
