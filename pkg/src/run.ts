/** The request behind every call that runs SQL. */

import type { Call } from "./connection.js";
import type { StreamOptions } from "./options.js";
import { writeParameters } from "./parameters.js";
import { Fragment } from "./sql.js";
import { Flag, Mode, Request } from "./wire.js";

export const DEFAULT_IDLE_MILLISECONDS = 5 * 60_000;

/** An empty script takes its turn like any call, so its answer means that the earlier writes are done. */
export function barrierCall(): Call {
  return runCall(0, Mode.script, new Fragment("", []), {});
}

/** `prepared` is the token that prepared the fragment's text, which then need not be sent again. */
export function runCall(
  session: number,
  mode: number,
  { text, params }: Fragment,
  options: StreamOptions & { subscribes?: boolean },
  prepared = 0,
): Call {
  const { signal, onProgress, idleTimeoutMs = DEFAULT_IDLE_MILLISECONDS } = options;
  const flags =
    (onProgress ? Flag.progress : 0) |
    (options.date === "string" ? Flag.dateText : 0) |
    (options.timestamp === "string" ? Flag.timestampText : 0) |
    (options.subscribes ? Flag.subscribes : 0) |
    (options.asText ? Flag.allText : 0);
  return {
    request: Request.run,
    sql: text,
    session,
    signal,
    write(out) {
      out.f64(session).u8(mode).u8(flags).u32(idleTimeoutMs).f64(prepared);
      if (!prepared) out.text(text);
      writeParameters(out, params);
    },
    progress: (done, total) => onProgress?.({ fraction: total > 0 ? Math.min(1, done / total) : undefined }),
  };
}
