/** With `files`, loads them and closes. Without, reopens what an earlier browser stored and runs one query. */

import { open } from "../engines/basalt.mjs";
import { openLoaded, timed } from "./timing.mjs";

export async function run({ sql, ...settings }) {
  if (settings.files) {
    const { engine, loadMs } = await openLoaded({ ...settings, engine: "basalt" });
    const { ms: closeMs } = await timed(() => engine.close());
    return { loadMs, closeMs, storedBytes: (await navigator.storage.estimate()).usage };
  }
  const { value: engine, ms: openMs } = await timed(() => open(settings));
  const { value, ms: queryMs } = await timed(() => engine.query(sql));
  await engine.close();
  return { openMs, queryMs, answer: engine.answer(value) };
}
