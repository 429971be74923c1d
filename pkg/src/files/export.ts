import type { Connection } from "../connection.js";
import { Cursor, iterate } from "../cursor.js";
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
  let first: Awaited<ReturnType<typeof pages.next>> | undefined = await pages.next();
  return new ReadableStream<Bytes>(
    {
      async pull(controller) {
        let page = first ?? (await pages.next());
        first = undefined;
        while (!page.done && page.value.rowCount === 0) page = await pages.next();
        if (page.done) controller.close();
        else for (const { bytes } of page.value.rows) controller.enqueue(bytes);
      },
      cancel: async () => void (await pages.return?.()),
    },
    { highWaterMark: 0 },
  );
}
