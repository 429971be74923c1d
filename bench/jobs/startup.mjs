import { openEngine } from "../engines/index.mjs";
import { timed } from "./timing.mjs";

/** Times a cold start with default settings: import, download, compile, open and one query. */
export async function run({ engine: name }) {
  const { value, ms } = await timed(async () => {
    const engine = await openEngine(name, {});
    return { engine, result: await engine.query("SELECT sum(range) FROM range(10)") };
  });
  const answer = await value.engine.answer(value.result);
  await value.engine.close();
  if (String(answer) !== "45") throw new Error(`${name} summed 0 to 9 as ${answer}.`);
  return ms;
}
