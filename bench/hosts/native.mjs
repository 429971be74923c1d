export async function runNatively() {
  throw new Error("bench/native has no runner that prints JSON.");
}
