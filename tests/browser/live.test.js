// Tests live updates: new tweets, idle streams and server restarts.

import assert from "node:assert/strict";
import { test } from "node:test";

import {
  assertAccessible,
  getHeadlines,
  openPage,
  createEarthquakeTweets,
  TestServer,
  waitForHeading,
} from "./support.js";

const MINUTE_MS = 60_000;
const server = await new TestServer().start();

/** Opens `url` with the 30-second polling timer disabled, so that only a server-sent event can update the page. */
async function openWithoutPolling(t, url, options) {
  const page = await openPage(t, url, options);
  await page.addInitScript(() => {
    const originalSetTimeout = setTimeout;
    window.setTimeout = (callback, delayMs) => (delayMs < 30_000 ? originalSetTimeout(callback, delayMs) : 0);
  });
  await page.reload();
  await page.locator("main h1").waitFor();
  return page;
}

test("live update preserves the scroll position and focus", async (t) => {
  const demo = await new TestServer().start({ demo: true });
  const { events } = await demo.getJson("events?all=true");
  const page = await openWithoutPolling(t, `${demo.url}#/?all=true`, { viewport: { width: 1280, height: 400 } });
  const focusedRow = page.locator(`[data-key="${events.findLast(({ newsworthy }) => newsworthy).id}"]`);
  await focusedRow.locator("a").focus();
  await focusedRow.evaluate((row) => row.scrollIntoView());
  const initialBox = await focusedRow.boundingBox();

  const tweets = [1, 2, 3, 4].flatMap((batchNumber) =>
    createEarthquakeTweets(`2025-03-14T2${batchNumber - 1}:00:00Z`).map((tweet) => ({
      ...tweet,
      user: `${tweet.user}_${batchNumber}`,
    })),
  );
  await demo.sendTweets(tweets);
  const newEventsButton = page.getByRole("button", { name: /new event/ });
  await newEventsButton.waitFor();
  assert.ok(Math.abs((await focusedRow.boundingBox()).y - initialBox.y) <= 1);
  assert.ok(await focusedRow.evaluate((row) => row.contains(document.activeElement)));

  await newEventsButton.click();
  await newEventsButton.waitFor({ state: "hidden" });
  assert.match(await page.evaluate(() => document.activeElement.textContent), /Averil/);
});

test("empty stream shows events after ingestion and removes them after deletion", async (t) => {
  const page = await openWithoutPolling(t, `${server.url}#/?stream=first`);
  await waitForHeading(page, "No tweets yet");
  assert.ok((await page.locator("pre").first().textContent()).includes(`${server.url}tweets?stream=first`));
  await page.getByLabel("Search events").fill("half a wor");
  await server.sendTweets(createEarthquakeTweets("2024-05-02T09:00:00Z"), "first");
  await page.locator(".event", { hasText: "Averil" }).waitFor();
  assert.equal(await page.getByLabel("Search events").inputValue(), "half a wor");
  await server.fetchJson("DELETE", "tweets?stream=first&date=2024-05-02&wait=true");
  await page.locator(".event").waitFor({ state: "detached" });
});

test("warning is shown while the stream is idle", async (t) => {
  await server.sendTweets(createEarthquakeTweets(Date.now() - 200 * MINUTE_MS), "idle");
  const page = await openPage(t, `${server.url}#/?stream=idle`);
  assert.match(await page.locator(".notice.warning").textContent(), /No new tweets for 3 hours/);
  await assertAccessible(page);
  await server.sendTweets(createEarthquakeTweets(Date.now() - 10 * MINUTE_MS), "idle");
  await page.locator(".notice.warning").waitFor({ state: "detached" });
  assert.equal(await page.locator(".connection").textContent(), "Live");
});

test("times and dates use the stream's time zone on a DST transition day", async (t) => {
  await server.fetchJson("PUT", "streams/east", { timezone: "America/New_York" });
  await server.sendTweets(createEarthquakeTweets("2024-11-04T02:10:00Z"), "east");
  const page = await openPage(t, `${server.url}#/?stream=east`, { timezoneId: "Asia/Tokyo" });
  await waitForHeading(page, /3 November 2024/);
  await page.locator(".event a").click();
  await waitForHeading(page, /Averil/);
  const hourLabels = await page.locator(".chart title").allTextContents();
  assert.deepEqual([hourLabels.length, hourLabels[0], hourLabels[22]], [25, "00:00: 0 tweets", "21:00: 8 tweets"]);
  assert.equal(await page.getByLabel("Stream").inputValue(), "east");
});

test("wall view retains its events during a server restart and reconnects", async (t) => {
  const dedicatedServer = await new TestServer().start();
  await dedicatedServer.sendTweets(createEarthquakeTweets("2024-05-02T09:00:00Z"));
  const page = await openWithoutPolling(t, `${dedicatedServer.url}#/wall`);
  await page.getByText("8 tweets").waitFor();
  await dedicatedServer.stop();
  await page.getByText("Connection lost").waitFor();
  assert.equal((await getHeadlines(page)).length, 1);
  await dedicatedServer.start();
  await page.getByText("Connection lost").waitFor({ state: "hidden" });
  await dedicatedServer.sendTweets(createEarthquakeTweets("2024-05-02T11:00:00Z"));
  await page.getByText("16 tweets").waitFor();
});
