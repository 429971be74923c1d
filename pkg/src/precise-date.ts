import { describe, invalidArgument } from "./errors.js";

/** A `Date` that also carries the digits below the millisecond, so that a timestamp binds back unchanged. */
export class PreciseDate extends Date {
  /** Nanoseconds after `getTime()`, from 0 to 999,999. */
  readonly nanoseconds: number;

  constructor(epochMilliseconds: number, nanoseconds = 0) {
    super(epochMilliseconds);
    if (!Number.isInteger(nanoseconds) || nanoseconds < 0 || nanoseconds > 999_999) {
      throw invalidArgument(`The nanoseconds of a PreciseDate run from 0 to 999999, not ${describe(nanoseconds)}.`);
    }
    this.nanoseconds = nanoseconds;
  }

  /** As `Date`'s, with six or nine digits of fraction where they are needed. */
  override toISOString(): string {
    const digits = String(this.nanoseconds).padStart(6, "0");
    return `${super.toISOString().slice(0, -1)}${digits.replace(/(000)+$/, "")}Z`;
  }
}
