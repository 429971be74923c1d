/** Tabs of one site, in a Chromium whose storage is on disk. */

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { launchWithProfile, serve } from "./browser.mjs";
import { PATIENCE_MILLISECONDS } from "./database.mjs";

export async function openSite(options) {
  const profile = await mkdtemp(join(tmpdir(), "basalt-"));
  const [browser, server] = await Promise.all([launchWithProfile(profile), serve(options)]);
  browser.setDefaultTimeout(PATIENCE_MILLISECONDS);
  return {
    browser,
    url: server.url,
    async close() {
      await Promise.all([browser.close(), server.close()]);
      await rm(profile, { recursive: true, force: true });
    },
  };
}

/** Gives the page the package and the test helpers as `t`, and with `options` a database as `db`. */
export function prepare(page, options) {
  return page.evaluate(async (options) => {
    const urls = ["/pkg/dist/index.js", "/tests/support/database.mjs", "/tests/support/ledger.mjs"];
    globalThis.t = Object.assign({}, ...(await Promise.all(urls.map((url) => import(url)))));
    if (options) globalThis.db = await t.Database.open({ threads: 1, ...options });
  }, options);
}

export async function openTab(context, { browser, url }, options) {
  const page = await browser.newPage();
  context.after(() => page.close());
  await page.goto(url);
  await prepare(page, options);
  return page;
}

export const devtools = (page) => page.context().newCDPSession(page);

/** Ends the tab's process, so that none of its code runs first. */
export async function kill(page) {
  const crashed = page.waitForEvent("crash");
  (await devtools(page)).send("Page.crash").catch(() => {});
  await crashed;
}

/** Freezes the tab as the browser does one in the background. Gives the function that wakes it. */
export async function freeze(page) {
  // Playwright keeps each page focused, which only its own session can undo, and a focused page does not freeze.
  const session = page._connection.toImpl(page).delegate._mainFrameSession._client;
  await session.send("Emulation.setFocusEmulationEnabled", { enabled: false });
  await session.send("Page.setWebLifecycleState", { state: "frozen" });
  return () => session.send("Page.setWebLifecycleState", { state: "active" });
}
