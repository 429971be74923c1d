/** A job is a module whose `run(settings)` measures one engine, in a page or in Node, and gives plain data. */
export async function runJob(name, settings) {
  const { run } = await import(`./${name}.mjs`);
  return run(settings);
}
