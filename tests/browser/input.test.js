// Tests user input: file uploads, API keys and markup injection.

import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { assertAccessible, openPage, createEarthquakeTweets, TestServer, waitForHeading } from "./support.js";

const START_TIME = "2024-05-02T09:00:00Z";
const TWEETS_JSONL = createEarthquakeTweets(START_TIME)
  .map((tweet) => `${JSON.stringify(tweet)}\n`)
  .join("");

function selectFile(page, name, content) {
  return page.locator("[type=file]").setInputFiles({ name, mimeType: "text/plain", buffer: Buffer.from(content) });
}

async function enterKey(page, key) {
  await page.getByLabel("API key").fill(key);
  await page.keyboard.press("Enter");
}

test("empty server ingests a dropped file and reports every record", async (t) => {
  const server = await new TestServer().start();
  const page = await openPage(t, server.url);
  await waitForHeading(page, "No tweets yet");
  const progress = page.getByRole("progressbar", { name: "Sending quake.jsonl" });
  await page.route("**/tweets?*", (route) => progress.waitFor().then(() => route.continue()), { times: 1 });
  const dataTransfer = await page.evaluateHandle((content) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([content], "quake.jsonl"));
    return transfer;
  }, `${TWEETS_JSONL}{"text": "When was this?", "created_at": "teatime"}\n`);
  await page.locator(".target").dispatchEvent("drop", { dataTransfer });

  await page.getByRole("row", { name: /^9 .*teatime/ }).waitFor();
  assert.deepEqual(await page.locator(".transfer dd").allTextContents(), ["8", "0", "0", "0", "1"]);
  await selectFile(page, "again.jsonl.gz", gzipSync(TWEETS_JSONL));
  await page.locator(".transfer", { hasText: /again.*Duplicates8/ }).waitFor();
  await selectFile(page, "noise.bin", [0x89, 0x50, 0x4e, 0x47, 0, 0, 1]);
  await page.locator(".transfer", { hasText: "noise.bin" }).getByRole("alert").waitFor();
  await assertAccessible(page);
  await page.getByRole("link", { name: "See the events of 2 May 2024" }).first().click();
  await page.locator(".event", { hasText: "Averil" }).waitFor();
});

test("API key is requested when required and never appears in URLs", async (t) => {
  const server = new TestServer();
  const [readKey, writeKey] = [server.createKey("read"), server.createKey("write")];
  server.key = writeKey;
  await server.start();
  const page = await openPage(t, server.url);
  const urls = [];
  page.on("request", (request) => urls.push(request.url()));
  await waitForHeading(page, "Enter a key");
  await assertAccessible(page);
  await enterKey(page, "a guess");
  await page.getByRole("alert").getByText("unknown or revoked").waitFor();
  await enterKey(page, readKey);
  await waitForHeading(page, "No tweets yet");

  await selectFile(page, "quake.jsonl", TWEETS_JSONL);
  await page.getByRole("alert").getByText("write").waitFor();
  await enterKey(page, writeKey);
  await page.getByRole("link", { name: /See the events/ }).click();
  await page.locator(".event", { hasText: "8 tweets" }).waitFor();
  await server.sendTweets(createEarthquakeTweets("2024-05-02T11:00:00Z"));
  await page.locator(".event", { hasText: "16 tweets" }).waitFor();
  assert.deepEqual(
    urls.filter((url) => url.includes(readKey) || url.includes(writeKey)),
    [],
  );
  assert.equal(await page.evaluate(() => localStorage.length), 0);

  await page.getByRole("link", { name: "API key" }).click();
  await page.getByRole("button", { name: "Forget the stored key" }).click();
  await waitForHeading(page, "Enter a key");
});

test("markup in tweets, names and links is rendered as text", async (t) => {
  const markup = [
    "<script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    '"><svg onload=alert(3)>',
    "</p><style>main{display:none}</style>",
    "javascript:alert(4)",
    'https://a.example/"onmouseover="alert(5)',
    `\u202e${"W".repeat(400)}`,
    "<iframe srcdoc='<b>x</b>'></iframe>",
  ];
  const tweets = createEarthquakeTweets(START_TIME, (text, index) => `${text} ${markup[index]}`).map(
    (tweet, index) => ({
      ...tweet,
      user: `<img src=x onerror=alert(${index})>`,
      entities: { urls: [{ expanded_url: "javascript:alert(6)" }, { expanded_url: "data:text/html,<b>x</b>" }] },
    }),
  );
  // Ingestion strips HTML tags from articles and decodes escaped tags to text.
  const title = "Earthquake strikes Port Averil, killing 12 people &lt;img src=x onerror=alert(8)&gt;";
  const server = await new TestServer().start();
  await server.fetchJson("POST", "news", [{ title, url: "javascript:alert(7)", time: START_TIME }]);
  await server.sendTweets(tweets);
  const [event] = (await server.getJson("events?all=true&wait=true")).events;
  await server.fetchJson("PUT", `events/${event.id}/labels/${encodeURIComponent(markup[1])}`, { real: true });

  const page = await openPage(t, `${server.url}#/events/${event.id}`, { viewport: { width: 360, height: 800 } });
  const texts = await page.locator(".tweets .text").allTextContents();
  assert.deepEqual(
    texts,
    tweets.map(({ text }) => text),
  );
  assert.equal(await page.locator(".byline bdi").first().textContent(), `@${tweets[0].user}`);
  assert.match(await page.locator(".articles .title").textContent(), /<img src=x onerror=alert\(8\)>$/);
  assert.equal(await page.locator(".verdicts bdi").textContent(), markup[1]);

  const encodedMarkup = encodeURIComponent(markup.join(" "));
  for (const hash of [
    `events/${event.id}`,
    "?all=true",
    "wall",
    `search?q=${encodedMarkup}`,
    `trends?text=${encodedMarkup}`,
    `analyze?text=${encodedMarkup}`,
    `events/${encodedMarkup}`,
    `send?stream=${encodedMarkup}`,
  ]) {
    await page.goto(`${server.url}#/${hash}`);
    await page.reload();
    await page.locator("main h1").waitFor();
    assert.equal(
      await page.locator("main :is(script, img, style, iframe, b, [onload], [onmouseover])").count(),
      0,
      hash,
    );
    const schemes = await page.locator("a").evaluateAll((links) => links.map((link) => link.protocol));
    assert.deepEqual(
      schemes.filter((scheme) => !["http:", "https:"].includes(scheme)),
      [],
      hash,
    );
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360, hash);
  }
});
