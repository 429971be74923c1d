/** Takes the place of load.ts in the script that is not a module. From another origin, that cannot import by a relative name. */

import { classicScript } from "../assets.js";

export function loadClient(): Promise<unknown> {
  return import(new URL("trino.js", classicScript || location.href).href);
}
