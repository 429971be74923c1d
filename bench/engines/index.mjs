/**
 * Each engine is a module whose `open({ threads })` gives:
 *
 *   execute(sql)          runs a script
 *   load(table, source)   appends a CSV with a header: a File in a page, a path in Node
 *   create(table, source) makes a table, with detected types, from a file, Arrow bytes or objects
 *   query(sql)            what the benchmark times: from the call to the whole result on the caller's thread
 *   readRows(sql)         the result as plain objects; readColumns(sql), as an array for each column
 *   answer(result)        that result's rows: a number for a float, null, and exact text for everything else
 *   memory()              { tableBytes, heapBytes? }
 *   close()
 */
export async function openEngine(name, settings) {
  const { open } = await import(`./${name}.mjs`);
  return open(settings);
}
