import type { Progress } from "../index.js";

/** Work that ends sooner than this shows no progress. */
const QUIET_MILLISECONDS = 500;
const BAR_WIDTH = 30;

/** One line on standard error, if that is a terminal, which is rewritten as work goes on. */
export class ProgressLine {
  readonly #started = performance.now();
  #isShown = false;

  readonly update = ({ fraction }: Progress): void => {
    const elapsed = performance.now() - this.#started;
    if (!process.stderr.isTTY || elapsed < QUIET_MILLISECONDS) return;
    const bar =
      fraction === undefined
        ? "Working"
        : `${"█".repeat(fraction * BAR_WIDTH).padEnd(BAR_WIDTH, "░")} ${Math.floor(fraction * 100)}%`;
    process.stderr.write(`\r\x1b[K${bar}  ${(elapsed / 1000).toFixed(1)} s`);
    this.#isShown = true;
  };

  clear(): void {
    if (this.#isShown) process.stderr.write("\r\x1b[K");
    this.#isShown = false;
  }
}
