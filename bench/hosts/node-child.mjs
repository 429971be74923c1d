import { runJob } from "../jobs/index.mjs";

process.on("message", async ({ job, settings }) => {
  const value = await runJob(job, settings);
  process.send({ value }, () => process.disconnect());
});
// Workers would otherwise outlive an interrupted benchmark.
process.once("disconnect", () => process.exit());
