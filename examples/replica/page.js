import { Database } from "./basalt/index.js";

const db = await Database.open({ path: "readings" });
const show = (id, text) => Object.assign(document.getElementById(id), { textContent: text });

async function followOnce() {
  const response = await fetch(`changes?after=${encodeURIComponent(await db.position())}`);
  if (response.status === 409) {
    show("problem", "The server has another database now. Clear this site's data to follow it.");
    return;
  }
  show("problem", "");
  await db.follow(response);
}

// The site's tabs share the replica, so one of them at a time feeds it.
void navigator.locks.request("follow readings", async () => {
  for (;;) {
    await followOnce().catch((error) => show("problem", `Trying again: ${error.message}`));
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
});

setInterval(async () => {
  try {
    show("count", (await db.query("SELECT count(*) AS n FROM readings")).rows[0].n);
  } catch (error) {
    // The table comes with the first snapshot.
    if (error.code !== "UNKNOWN_TABLE") show("problem", error.message);
  }
}, 200);
