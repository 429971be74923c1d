/** Loads one file that is the rows of a CSV file many times over. */

import { openEngine } from "../engines/index.mjs";
import { timed } from "./timing.mjs";

export async function run({ threads, files: [{ source }], copies, check }) {
  const header = (await source.slice(0, 1000).text()).indexOf("\n") + 1;
  const file = new Blob([source, ...Array(copies - 1).fill(source.slice(header))]);
  const engine = await openEngine("basalt", { threads });
  const { ms } = await timed(() => engine.create("t", file));
  const record = { bytes: file.size, ms, ...(await engine.memory()), answer: engine.answer(await engine.query(check)) };
  await engine.close();
  return record;
}
