/** DECIMAL values, which arrive as integers to be divided by a power of ten. */

/** Any decimal of this many digits survives the trip through a double. */
const SAFE_UNSCALED = 1e15;
/** The greatest power of ten that a double holds exactly, so that dividing by it rounds only once. */
const EXACT_SCALE = 22;

type Unscaled = Float64Array | bigint[];

export function decimalText(unscaled: number | bigint, scale: number): string {
  const digits = String(unscaled < 0 ? -unscaled : unscaled).padStart(scale + 1, "0");
  const point = digits.length - scale;
  return `${unscaled < 0 ? "-" : ""}${digits.slice(0, point)}${scale > 0 ? "." : ""}${digits.slice(point)}`;
}

/** The nearest double to each decimal. */
export function decimalNumbers(unscaled: Unscaled, scale: number): Float64Array {
  if (Array.isArray(unscaled) || scale > EXACT_SCALE) {
    return Float64Array.from<number | bigint>(unscaled, (value) => Number(`${value}e-${scale}`));
  }
  const divisor = Number(`1e${scale}`);
  const numbers = new Float64Array(unscaled.length);
  for (let row = 0; row < numbers.length; row++) numbers[row] = (unscaled[row] as number) / divisor;
  return numbers;
}

/** Whether every number prints as the decimal that it was made from. */
export function convertBack(numbers: Float64Array, unscaled: Unscaled, validity: Uint8Array | undefined): boolean {
  for (let row = 0; row < numbers.length; row++) {
    const value = unscaled[row] as number | bigint;
    if ((value < SAFE_UNSCALED && value > -SAFE_UNSCALED) || validity?.[row] === 0) continue;
    const shortest = (numbers[row] as number).toExponential().replace(/\.|e.*/g, "");
    if (shortest !== String(value).replace(/0+$/, "")) return false;
  }
  return true;
}
