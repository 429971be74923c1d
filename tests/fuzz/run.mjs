/** node tests/fuzz/run.mjs [--formats csv,json,parquet,arrow] [--seconds 600] [--seed 1] [SAMPLE…] */

import { mkdir, readFile, writeFile } from "node:fs/promises";
import { extname } from "node:path";
import { parseArgs } from "node:util";
import { FORMATS, fuzz } from "./fuzz.mjs";

const text = (fallback) => ({ type: "string", default: fallback });
const options = { formats: text(FORMATS.join()), seconds: text("600"), seed: text("1") };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const FAULTS = new URL("../../target/fuzz/", import.meta.url);
const LARGEST_SAMPLE = 100_000;

for (const format of values.formats.split(",")) {
  const named = await Promise.all(
    positionals.filter((path) => extname(path).includes(format)).map((path) => readFile(path)),
  );
  const end = Date.now() + 1000 * Number(values.seconds);
  const { cases, loaded, faults } = await fuzz({
    format,
    seed: Number(values.seed),
    samples: named.filter((bytes) => bytes.length <= LARGEST_SAMPLE),
    isOver: () => Date.now() > end,
    async onFault({ seed, bytes, options, fault }) {
      await mkdir(FAULTS, { recursive: true });
      await writeFile(new URL(`${seed}.${format}`, FAULTS), bytes);
      console.log(`target/fuzz/${seed}.${format} ${JSON.stringify(options)}: ${fault}`);
    },
  });
  console.log(`${format}: ${cases} files, ${loaded} still readable, ${faults} faults`);
  if (faults > 0) process.exitCode = 1;
}
