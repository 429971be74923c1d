/** Listens once to each signal, however many calls share it: a signal's list of listeners is slow when long. */
export class SignalWatcher {
  readonly #tokens = new Map<AbortSignal, Set<number>>();
  readonly #abort: (token: number, signal: AbortSignal) => void;

  constructor(abort: (token: number, signal: AbortSignal) => void) {
    this.#abort = abort;
  }

  add(signal: AbortSignal, token: number): void {
    this.#tokens.set(signal, (this.#tokens.get(signal) ?? new Set<number>()).add(token));
    signal.addEventListener("abort", this);
  }

  delete(signal: AbortSignal, token: number): void {
    const tokens = this.#tokens.get(signal);
    tokens?.delete(token);
    if (tokens?.size !== 0) return;
    this.#tokens.delete(signal);
    signal.removeEventListener("abort", this);
  }

  handleEvent(event: Event): void {
    const signal = event.target as AbortSignal;
    for (const token of this.#tokens.get(signal) ?? []) this.#abort(token, signal);
  }
}

/** Ends early if `signal` aborts. */
export function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : milliseconds);
    signal?.addEventListener("abort", wake);
  });
}
