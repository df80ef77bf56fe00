// Tests every view against the demo server.

import assert from "node:assert/strict";
import { createServer, request } from "node:http";
import { text } from "node:stream/consumers";
import { test } from "node:test";

import { assertAccessible, getHeadlines, openPage, TestServer, waitForHeading } from "./support.js";

const demo = await new TestServer().start({ demo: true });
const { events } = await demo.getJson("events");
const findEventByKeyword = (keyword) => events.find(({ headline }) => headline.includes(keyword));
const extractHeadlines = (eventList) => eventList.map(({ headline }) => headline);

test("day view ranks the latest day's events", async (t) => {
  const page = await openPage(t, demo.url);
  await waitForHeading(page, /Friday,? 14 March 2025/);
  assert.deepEqual(await getHeadlines(page), extractHeadlines(events));

  const takeoverEvent = findEventByKeyword("Skybridge");
  const row = page.locator(".event", { hasText: takeoverEvent.headline });
  assert.equal((await row.locator(".verb bdi").textContent()).toLowerCase(), takeoverEvent.frames[0].verb);
  assert.match(await row.textContent(), new RegExp(`Business.*New.*${takeoverEvent.author_count} authors`));
  assert.match(await page.locator(".event", { hasText: "Karsk" }).first().textContent(), /Continuing/);
  assert.match(await page.locator(".notice").textContent(), /No new tweets.*14 Mar 2025/);
});

test("each date selection control updates the URL", async (t) => {
  const page = await openPage(t, demo.url);
  await page.getByRole("link", { name: /11 Mar 2025: [\d,]+ tweets/ }).click();
  await waitForHeading(page, /11 March/);
  assert.deepEqual(await getHeadlines(page), extractHeadlines((await demo.getJson("events?date=2025-03-11")).events));
  await page.getByRole("link", { name: "Later day" }).click();
  await waitForHeading(page, /12 March/);
  await page.getByLabel("Date", { exact: true }).fill("2025-03-01");
  await page.getByRole("link", { name: "Go to 10 Mar 2025" }).click();
  await waitForHeading(page, /10 March/);
  assert.equal(await page.getByLabel("Date", { exact: true }).inputValue(), "2025-03-10");
  assert.equal(new URL(page.url()).hash, "#/days/2025-03-10");
  await page.goBack();
  await waitForHeading(page, / 1 March/);
});

test("event list supports category filtering, CSV download and method selection", async (t) => {
  const page = await openPage(t, demo.url);
  await page.getByRole("link", { name: /^Sport/ }).click();
  await page.locator(".filter [aria-current]", { hasText: "Sport" }).waitFor();
  const sportEvents = events.filter(({ category }) => category === "sport");
  assert.deepEqual(await getHeadlines(page), extractHeadlines(sportEvents));

  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download CSV").click()]);
  const csv = await text(await download.createReadStream());
  assert.ok(csv.includes(sportEvents[0].headline) && !csv.includes("Skybridge"), csv);

  const [fredEvent] = (await demo.getJson("events?method=fred&wait=true")).events;
  await page.getByLabel("Method").selectOption("fred");
  await page.locator(`a[href$="${fredEvent.id}"]`).click();
  await waitForHeading(page, fredEvent.frames[0].verb);
});

test("keyboard shortcuts navigate events and days, and Back restores scroll position and focus", async (t) => {
  const page = await openPage(t, demo.url);
  const getFocusedText = () => page.evaluate(() => document.activeElement.textContent);
  for (const key of "jjjjjjjjk") await page.keyboard.press(key);
  const scrollOffset = await page.evaluate(() => scrollY);
  assert.ok(scrollOffset > 0);
  await page.keyboard.press("Enter");
  await waitForHeading(page, events[6].headline);
  await page.goBack();
  await waitForHeading(page, /14 March/);
  assert.deepEqual([await getFocusedText(), await page.evaluate(() => scrollY)], [events[6].headline, scrollOffset]);

  await page.keyboard.press("[");
  await waitForHeading(page, /13 March/);
  await page.keyboard.type("/jury\n");
  await waitForHeading(page, "Search");
  assert.equal(await page.getByLabel("Words").inputValue(), "jury");
});

test("event view shows score parts, story, articles, chart and tweets", async (t) => {
  const event = findEventByKeyword("Karsk");
  const page = await openPage(t, `${demo.url}#/events/${event.id}`);
  await waitForHeading(page, event.headline);
  assert.equal(await page.locator(".score li").count(), Object.keys(event.score_parts).length);
  assert.match(await page.locator(".story-line").textContent(), /12 Mar.*13 Mar.*14 Mar/);
  assert.equal(await page.locator(".articles a").first().getAttribute("href"), event.articles[0].url);
  assert.ok((await page.locator(".tuple").textContent()).includes(event.tuple.phrases[0]));
  const expectedPeakLabel = `${event.peak_time.slice(11, 16)}: ${Math.max(...event.timeline)} tweets`;
  assert.equal(await page.locator(".chart g:has(.high) title").first().textContent(), expectedPeakLabel);

  assert.equal(await page.locator(".tweets li").count(), 20);
  await page.getByRole("button", { name: "Show more" }).click();
  await page.locator(".tweets li").nth(39).waitFor();
  const { tweets } = await demo.getJson(`events/${event.id}/tweets?limit=40`);
  assert.deepEqual(
    await page.locator(".tweets .text").allTextContents(),
    tweets.map(({ text }) => text),
  );
  const index = tweets.findIndex(({ frames }) => frames.length === 1);
  assert.equal(
    await page.locator(".tweets li").nth(index).locator("mark.verb").textContent(),
    tweets[index].frames[0].verb_span.text,
  );
});

test("label buttons create, update and delete a label", async (t) => {
  const { id } = findEventByKeyword("Skybridge");
  const page = await openPage(t, `${demo.url}#/events/${id}`);
  await page.getByLabel("Judging as").fill("night desk/2");
  for (const [name, pressed, expectedLabels] of [
    ["Real", true, [true]],
    ["Not real", true, [false]],
    ["Not real", false, []],
  ]) {
    await page.getByRole("button", { name, exact: true }).click();
    await page.getByRole("button", { name, exact: true, pressed }).waitFor();
    const { labels } = await demo.getJson(`events/${id}/labels`);
    assert.deepEqual(
      labels.map(({ judge, real }) => [judge, real]),
      expectedLabels.map((real) => ["night desk/2", real]),
    );
  }
});

test("search covers multiple days and preserves the form after a validation error", async (t) => {
  const page = await openPage(t, `${demo.url}#/search?q=orla&sort=oldest`);
  const expectedEvents = (await demo.getJson("events?q=orla&sort=oldest")).events;
  assert.ok(new Set(expectedEvents.map(({ date }) => date)).size > 3);
  assert.deepEqual(await getHeadlines(page), extractHeadlines(expectedEvents));
  for (const [query, expectedMessage] of [
    ["zeppelin", "No events match"],
    ["!!!", "give 1 to 32 words"],
  ]) {
    await page.getByLabel("Words").fill(query);
    await page.keyboard.press("Enter");
    await page.getByText(expectedMessage).waitFor();
  }
  assert.equal(await page.getByLabel("Words").inputValue(), "!!!");
});

test("bursty term links to its time series with expected counts", async (t) => {
  const page = await openPage(t, demo.url);
  await page.locator(".terms a").first().click();
  await waitForHeading(page, "Trends");
  const term = await page.getByLabel("Term").inputValue();
  const { series } = await demo.getJson(`elements?match=term&text=${encodeURIComponent(term)}`);
  assert.ok(series.at(-1).count > series.at(-1).expected);
  const barTitles = await page.locator(".trend g:has(.expected) title").allTextContents();
  assert.deepEqual(
    barTitles.map((title) => Number(/: (\d+)/.exec(title)[1])),
    series.map(({ count }) => count),
  );
});

test("analyze view highlights frames using code point offsets", async (t) => {
  const page = await openPage(t, `${demo.url}#/analyze`);
  await page.getByLabel("Text").fill("🚨🚨 Police arrested the mayor");
  await page.getByRole("button", { name: "Analyze" }).click();
  await page.locator("mark").first().waitFor();
  await page.reload();
  await page.locator("mark").first().waitFor();
  assert.deepEqual(await page.locator("mark").allTextContents(), ["Police", "arrested", "the mayor"]);
});

test("wall view fits the viewport", async (t) => {
  const page = await openPage(t, `${demo.url}#/wall`, { viewport: { width: 1920, height: 1080 } });
  await page.locator(".event").first().waitFor();
  assert.deepEqual(
    await getHeadlines(page),
    extractHeadlines((await demo.getJson("events?window=24h&limit=7")).events),
  );
  assert.equal(await page.evaluate(() => document.documentElement.scrollHeight), 1080);
  await page.locator(".event a").first().click();
  await page.locator(".tweets li").first().waitFor();
});

test("invalid URL shows an error that names the invalid value", async (t) => {
  const page = await openPage(t, `${demo.url}#/constructor`);
  await waitForHeading(page, "Not found");
  for (const [hash, expectedText] of [
    ["events/nothing", "nothing"],
    ["days/2025-13-45", "2025-13-45"],
    ["trends?text=orla&to=soon", "soon"],
  ]) {
    await page.goto(`${demo.url}#/${hash}`);
    await page.getByRole("alert").filter({ hasText: expectedText }).waitFor();
  }
});

test("theme toggle persists across reloads", async (t) => {
  const page = await openPage(t, demo.url, { colorScheme: "dark" });
  const getBackgroundColor = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const darkBackground = await getBackgroundColor();
  await page.getByRole("button", { name: "Switch between light and dark" }).click();
  await page.reload();
  assert.notEqual(await getBackgroundColor(), darkBackground);
});

test("dashboard works behind a reverse proxy with a path prefix", async (t) => {
  const proxy = createServer((clientRequest, clientResponse) => {
    if (!clientRequest.url.startsWith("/desk/")) return clientResponse.writeHead(404).end();
    const upstreamUrl = demo.url + clientRequest.url.slice("/desk/".length);
    const upstreamRequest = request(
      upstreamUrl,
      { method: clientRequest.method, headers: clientRequest.headers },
      (upstreamResponse) =>
        upstreamResponse.pipe(clientResponse.writeHead(upstreamResponse.statusCode, upstreamResponse.headers)),
    );
    clientRequest.pipe(upstreamRequest.on("error", () => clientResponse.destroy()));
  });
  await new Promise((resolve) => proxy.listen(0, "127.0.0.1", resolve));
  t.after(() => proxy.close().closeAllConnections());
  const page = await openPage(t, `http://127.0.0.1:${proxy.address().port}/desk/`);
  await page.locator(".event a").first().click();
  await waitForHeading(page, events[0].headline);
});

for (const [colorScheme, width] of [
  ["light", 1280],
  ["dark", 1280],
  ["light", 320],
]) {
  test(`every view is accessible in ${colorScheme} at ${width} pixels`, async (t) => {
    const page = await openPage(t, demo.url, { colorScheme, viewport: { width, height: 800 } });
    const analyzeHash = "analyze?text=Storm+Orla+killed+seven+people+in+Port+Selwick";
    for (const hash of [
      "",
      "days/2025-03-01",
      `events/${findEventByKeyword("Karsk").id}`,
      "wall",
      "search?q=orla",
      "trends?text=orla",
      analyzeHash,
      "send",
      "key",
      "events/nothing",
    ]) {
      await page.goto(`${demo.url}#/${hash}`);
      await page.reload();
      await page.locator("main h1").waitFor();
      await assertAccessible(page);
    }
  });
}
