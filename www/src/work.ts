import type { Progress } from "basaltdb";
import { button, element } from "./dom";

export interface Controls {
  readonly signal: AbortSignal;
  onProgress(progress: Progress): void;
}

/** Does one task at a time, and shows its status, its progress and a way to cancel it. A new task cancels the old. */
export class Work {
  readonly #cancel = button("Cancel", () => this.cancel(), { hidden: true });
  readonly #status = element("span", { className: "status", role: "status" });
  readonly #progress = element("progress", { hidden: true, ariaLabel: "Progress" });
  readonly element = element("div", { className: "work" }, this.#cancel, this.#status, this.#progress);
  readonly #failed: (error: unknown) => void;
  #running: AbortController | undefined;
  #started: (isWell: boolean) => void = () => {};

  constructor(failed: (error: unknown) => void) {
    this.#failed = failed;
  }

  /** Gives whether the task ended well, or reached `keepGoing`. */
  start(status: string, task: (controls: Controls) => Promise<void>): Promise<boolean> {
    this.cancel();
    this.#started(false);
    const running = new AbortController();
    this.#running = running;
    this.#setBusy(true);
    this.say(status);
    const onProgress = ({ fraction }: Progress) => {
      if (fraction !== undefined) this.#progress.value = fraction;
    };
    const end = (isWell: boolean, error?: unknown) => {
      if (this.#running !== running) return;
      this.#running = undefined;
      if (running.signal.aborted && !isWell) this.say(this.#progress.hidden ? "Stopped" : "Cancelled");
      else if (!isWell) this.#failed(error);
      this.#setBusy(false);
      this.#started(isWell);
      running.abort();
    };
    return new Promise((resolve) => {
      this.#started = resolve;
      task({ signal: running.signal, onProgress }).then(
        () => end(true),
        (error: unknown) => end(false, error),
      );
    });
  }

  /** Says that the task has a first result, and goes on until it is stopped. */
  keepGoing(status: string): void {
    this.say(status);
    this.#cancel.textContent = "Stop";
    this.#progress.hidden = true;
    // A screen reader should not read out every update.
    this.#status.ariaLive = "off";
    this.element.classList.add("going");
    this.#started(true);
  }

  say(status: string): void {
    this.#status.textContent = status;
  }

  cancel(): void {
    this.#running?.abort();
  }

  #setBusy(busy: boolean): void {
    if (!busy && document.activeElement === this.#cancel) {
      this.#status.tabIndex = -1;
      this.#status.focus();
    }
    this.element.classList.remove("going");
    this.#status.ariaLive = null;
    this.#cancel.textContent = "Cancel";
    this.#cancel.hidden = !busy;
    this.#progress.hidden = !busy;
    this.#progress.removeAttribute("value");
  }
}

/** Waits, for ever if no time is given, and fails as soon as `signal` fires. */
export function pause(signal: AbortSignal, milliseconds?: number): Promise<void> {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal.addEventListener("abort", abort, { once: true });
    if (milliseconds === undefined) return;
    setTimeout(() => {
      signal.removeEventListener("abort", abort);
      resolve();
    }, milliseconds);
  });
}
