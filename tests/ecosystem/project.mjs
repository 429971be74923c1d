/** A user's project, with the packed tarball installed. */

import { execFile } from "node:child_process";
import { cp, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const REPOSITORY = fileURLToPath(new URL("../..", import.meta.url));
const HERE = fileURLToPath(new URL(".", import.meta.url));

/** Taken at the start, since Vite changes the environment of the process that it runs in. */
export const ENV = { ...process.env, NEXT_TELEMETRY_DISABLED: "1" };
export const tool = (name) => join(HERE, "node_modules/.bin", name);

/** The project lies in this folder, so that it finds the libraries and bundlers that are installed here. */
export async function createProject() {
  const root = await mkdtemp(join(HERE, "project-"));
  const project = {
    root,
    async run(program, args, options = {}) {
      return (await promisify(execFile)(program, args, { cwd: root, env: ENV, ...options })).stdout;
    },
    async write(files) {
      for (const [name, text] of Object.entries(files)) {
        await mkdir(dirname(join(root, name)), { recursive: true });
        await writeFile(join(root, name), text);
      }
    },
    remove: () => rm(root, { recursive: true }),
  };
  await project.write({ "package.json": '{ "private": true, "type": "module" }' });
  // npm would build the package again before packing it, whatever --ignore-scripts says, so it packs a copy.
  const source = join(root, "source");
  for (const name of ["package.json", "README.md", "LICENSE", "pkg/dist"]) {
    await cp(join(REPOSITORY, name), join(source, name), { recursive: true });
  }
  await project.run("npm", ["pkg", "delete", "scripts"], { cwd: source });
  project.tarball = join(root, (await project.run("npm", ["pack", "--silent", source])).trim());
  await rm(source, { recursive: true });
  await project.run("npm", ["install", "--no-audit", "--offline", project.tarball]);
  return project;
}
