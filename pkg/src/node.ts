/**
 * Node's own modules, or `undefined` in a browser. They are asked for at run time, not imported, so that one file
 * serves both hosts and a bundler finds nothing of Node in it.
 */
export const node =
  typeof process === "object" && typeof process.getBuiltinModule === "function"
    ? {
        fs: process.getBuiltinModule("node:fs/promises"),
        syncFs: process.getBuiltinModule("node:fs"),
        path: process.getBuiltinModule("node:path"),
        url: process.getBuiltinModule("node:url"),
        os: process.getBuiltinModule("node:os"),
        threads: process.getBuiltinModule("node:worker_threads"),
      }
    : undefined;
