// Times the day view of a running server, from navigation until its events are painted.
// Usage: node tests/browser/measure.js URL

import { launchBrowser } from "./chromium.js";

const RUN_COUNT = 15;

/** Sets `window.paintTime` to a promise of the time (ms) when events are first painted. Runs before page scripts. */
function installPaintObserver() {
  window.paintTime = new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(".event")) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
    });
    observer.observe(document, { childList: true, subtree: true });
  });
}

const browser = await launchBrowser();
const timingsByScenario = { "empty cache": [], reload: [] };
for (let runIndex = 0; runIndex < RUN_COUNT; runIndex++) {
  const page = await browser.newPage();
  await page.addInitScript(installPaintObserver);
  await page.goto(process.argv[2]);
  timingsByScenario["empty cache"].push(await page.evaluate(() => window.paintTime));
  await page.reload();
  timingsByScenario.reload.push(await page.evaluate(() => window.paintTime));
  await page.close();
}
await browser.close();

for (const [scenario, timings] of Object.entries(timingsByScenario)) {
  const sorted = timings.map(Math.round).sort((a, b) => a - b);
  console.log(`${scenario}: median ${sorted[(RUN_COUNT - 1) / 2]} ms, from ${sorted[0]} to ${sorted.at(-1)}`);
}
