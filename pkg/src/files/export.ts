import type { Connection } from "../connection.js";
import { Cursor, iterate, toByteStream } from "../cursor.js";
import type { Bytes } from "../messages.js";
import { checkExportOptions, type ExportOptions } from "../options.js";
import { writeOptions } from "../parameters.js";
import { runCall } from "../run.js";
import { type Fragment, toFragment } from "../sql.js";
import { Mode, Request, type Writer } from "../wire.js";

/** Resolves once the first bytes are there, so that a mistake in the statement rejects. */
export async function exportRows(
  connection: Connection,
  session: number,
  statement: string | Fragment,
  options: ExportOptions = {},
): Promise<ReadableStream<Bytes>> {
  checkExportOptions(options);
  const { params, signal, onProgress, idleTimeoutMs, ...settings } = options;
  const run = runCall(session, Mode.stream, toFragment(statement, params), { signal, onProgress, idleTimeoutMs });
  const write = (out: Writer) => {
    run.write?.(out);
    writeOptions(out, { ...settings, array: settings.format === "json" });
  };
  const pages = iterate(
    new Cursor<{ bytes: Bytes }>(connection, () => [{ ...run, request: Request.export, write }, { signal }]),
  );
  return toByteStream(pages, await pages.next());
}
