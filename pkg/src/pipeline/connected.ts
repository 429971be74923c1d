/** Feeds from a server: WebSockets and server-sent events. They reconnect, and count each lost connection as a gap. */

import { BasaltError, invalidArgument, messageOf } from "../errors.js";
import { parseUrl } from "../files/access.js";
import { get, requireOk, shown } from "../files/remote.js";
import { sleep } from "../signals.js";
import type { Inlet } from "./inlet.js";
import { type AnyInput, listOf } from "./setup.js";
import { asOneRecord, itemsOf, type Opener } from "./sources.js";

const FIRST_DELAY_MS = 100;
const LONGEST_DELAY_MS = 10_000;
/** An address that has never answered is more likely wrong than down. */
const FIRST_ATTEMPTS = 6;
const BUFFER_BYTES = 8 << 20;
const LONGEST_EVENT = 16 << 20;

/** One connection. It resolves when that is lost, with the cause or with "end" if the server wants no other. */
type Attempt = (inlet: Inlet, signal: AbortSignal, opened: () => void) => Promise<string>;

function reconnecting(input: AnyInput, url: URL, attempt: Attempt): Opener {
  const read = async (inlet: Inlet, signal: AbortSignal) => {
    let [hasOpened, failures] = [false, 0];
    while (!signal.aborted) {
      let openedAt: number | undefined;
      const cause = await attempt(inlet, signal, () => {
        [hasOpened, openedAt] = [true, performance.now()];
      });
      if (signal.aborted) break;
      if (cause === "end" || (hasOpened && input.reconnect === false)) return true;
      if (openedAt !== undefined) inlet.noteGap();
      // A server that hangs up at once is not called ten times a second for ever.
      failures = openedAt !== undefined && performance.now() - openedAt > 10 * FIRST_DELAY_MS ? 1 : failures + 1;
      if (!hasOpened && (failures === FIRST_ATTEMPTS || input.reconnect === false)) {
        throw new BasaltError("IO", `Could not connect to ${shown(url)}: ${cause}.`);
      }
      await sleep(Math.min(FIRST_DELAY_MS * 2 ** (failures - 1), LONGEST_DELAY_MS) * (1 - Math.random() / 4), signal);
    }
    return false;
  };
  return { facts: { isLive: true, format: input.format ?? "lines" }, read };
}

/** Runs a source that pushes its messages, until `start` or an overflow settles it, or `signal` aborts. */
function pushed(
  [input, inlet, signal]: [AnyInput, Inlet, AbortSignal],
  start: (
    take: (message: string) => void,
    lost: (cause: string) => void,
    fail: (error: unknown) => void,
  ) => { close(): void },
): Promise<string> {
  let [source, stop]: [{ close(): void }?, (() => void)?] = [];
  return new Promise<string>((lost, fail) => {
    let isOpen = true;
    const take = (message: string) => {
      try {
        if (isOpen) inlet.offer(asOneRecord(message, input), input.bufferBytes ?? BUFFER_BYTES);
      } catch (error) {
        isOpen = false;
        fail(error);
      }
    };
    stop = () => lost("stopped");
    signal.addEventListener("abort", stop);
    source = start(take, lost, fail);
  }).finally(() => {
    if (stop) signal.removeEventListener("abort", stop);
    source?.close();
  });
}

export function openWebSocket(input: AnyInput): Opener {
  const [url, decoder] = [resolve(input.websocket as string | URL), new TextDecoder("utf-8", { fatal: true })];
  const Socket = (input.WebSocket ?? globalThis.WebSocket) as typeof WebSocket | undefined;
  if (!Socket)
    throw invalidArgument(
      "This host has no WebSocket. Use Node 22 or later, or pass a class as the input's option WebSocket.",
    );
  return reconnecting(input, url, (inlet, signal, opened) =>
    pushed([input, inlet, signal], (take, lost, fail) => {
      const socket = new Socket(url.href, input.protocols);
      const guarded =
        <T>(handle: (event: T) => void) =>
        (event: T) => {
          try {
            handle(event);
          } catch (error) {
            fail(error);
          }
        };
      socket.binaryType = "arraybuffer";
      socket.onopen = guarded(() => {
        opened();
        input.onOpen?.(socket);
      });
      socket.onmessage = guarded(({ data }) => take(typeof data === "string" ? data : decoder.decode(data)));
      // Node's own class sends no close event after a refused connection.
      socket.onerror = () => lost("the connection failed");
      socket.onclose = ({ code }) => lost(`it closed with code ${code}`);
      return socket;
    }),
  );
}

function resolve(address: string | URL): URL {
  return typeof location === "undefined" ? parseUrl(address) : new URL(address, location.href);
}

export function openEvents(input: AnyInput): Opener {
  const [url, wanted] = [resolve(input.events as string | URL), listOf(input.event ?? "message")];
  if (typeof EventSource === "undefined" || input.headers || input.fetch)
    return reconnecting(input, url, fetching(input, url, wanted));
  // It resumes by itself, and unlike a fetch needs no permission from another origin to say where.
  return reconnecting(input, url, (inlet, signal, opened) =>
    pushed([input, inlet, signal], (take, lost) => {
      const source = new EventSource(url);
      let isOpen: boolean | undefined;
      source.onopen = () => {
        isOpen = true;
        opened();
      };
      source.onerror = () => {
        const goesOn = source.readyState !== EventSource.CLOSED && input.reconnect !== false;
        if (!goesOn || isOpen === undefined) lost("the connection failed");
        else if (isOpen) inlet.noteGap();
        isOpen = false;
      };
      for (const type of wanted) source.addEventListener(type, ({ data }) => typeof data === "string" && take(data));
      return source;
    }),
  );
}

/** Reads an event stream as the HTML standard describes it. This one can be paused. */
function fetching(input: AnyInput, url: URL, wanted: readonly string[]): Attempt {
  let lastId = "";
  return async (inlet, signal, opened) => {
    const headers = new Headers(input.headers);
    headers.set("Accept", "text/event-stream");
    if (lastId) headers.set("Last-Event-ID", lastId);
    const response = await get(url, { headers, fetch: input.fetch }, signal).catch(messageOf);
    if (typeof response === "string") return response;
    if (response.status === 204 || !response.body) return "end";
    if (response.status >= 500 || response.status === 429)
      return response.body.cancel().then(() => `status ${response.status}`);
    if (!requireOk(response, shown(url)).headers.get("Content-Type")?.startsWith("text/event-stream")) {
      await response.body.cancel();
      throw new BasaltError("IO", `${shown(url)} does not answer with the type text/event-stream.`);
    }
    opened();
    const decoder = new TextDecoder();
    let [rest, data, type, id] = ["", "", "", lastId];
    try {
      for await (const chunk of itemsOf(response.body, signal)) {
        // A carriage return at the very end may yet be followed by its line feed.
        const lines = (rest + decoder.decode(chunk, { stream: true })).split(/\r\n|\n|\r(?!$)/);
        rest = lines.pop() as string;
        for (const line of lines) {
          const [, name, value = ""] = /^([^:]*)(?:: ?(.*))?/s.exec(line) as string[];
          if (name === "data") data += `${value}\n`;
          else if (name === "event") type = value;
          else if (name === "id") id = value;
          if (line !== "") continue;
          if (data && wanted.includes(type || "message")) inlet.line(asOneRecord(data, input));
          [data, type, lastId] = ["", "", id];
        }
        if (rest.length + data.length > LONGEST_EVENT)
          throw new BasaltError("LIMIT_EXCEEDED", "An event is longer than the limit of 16 MiB.");
        await inlet.ready();
      }
    } catch (error) {
      if (error instanceof BasaltError) throw error;
    }
    return "the connection was lost";
  };
}
