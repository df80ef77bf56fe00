// Test helpers: server processes, the browser and tweet fixtures.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";

import axe from "axe-core";

import { launchBrowser } from "./chromium.js";

/** Default Playwright timeout. It only prevents a failing test from hanging. */
const DEFAULT_TIMEOUT_MS = 120_000;

const binaryPath = resolve(process.env.TIDINGS_BINARY ?? "target/debug/tidings");
const browser = await launchBrowser();
const servers = [];

after(async () => {
  await browser.close();
  for (const server of servers) {
    await server.stop();
    rmSync(server.directory, { recursive: true });
  }
});

/** A `tidings serve` process with its own temporary database. */
export class TestServer {
  directory = mkdtempSync(join(tmpdir(), "tidings-"));
  url = "http://127.0.0.1:0/";
  key = null;

  constructor() {
    servers.push(this);
  }

  /** Starts the server, or restarts it on the same port. With `demo`, it is ready once it prints its URL to stdout. */
  async start({ demo = false } = {}) {
    const args = ["serve", "--listen", new URL(this.url).host, ...(demo ? ["--demo"] : [])];
    this.process = spawn(binaryPath, args, { cwd: this.directory, env: {} });
    const outputLines = [];
    for await (const line of createInterface(demo ? this.process.stdout : this.process.stderr)) {
      const [address] = /http:\/\/127\.0\.0\.1:\d+/.exec(line) ?? [];
      if (address) this.url = `${address}/`;
      if (address) break;
      outputLines.push(line);
    }
    assert.ok(!this.url.endsWith(":0/"), `the server did not start: ${outputLines.join("\n")}`);
    this.process.stderr.resume();
    return this;
  }

  async stop() {
    if (this.process?.kill()) await once(this.process, "exit");
  }

  createKey(scope) {
    const options = { cwd: this.directory, env: {}, encoding: "utf8", stdio: "pipe" };
    return execFileSync(binaryPath, ["keys", "create", scope, "--scope", scope], options).trim();
  }

  async fetchJson(method, path, body) {
    const headers = this.key ? { Authorization: `Bearer ${this.key}` } : {};
    const response = await fetch(this.url + path, { method, headers, body: JSON.stringify(body) });
    assert.ok(response.ok, await response.clone().text());
    return response.json();
  }

  getJson(path) {
    return this.fetchJson("GET", path);
  }

  sendTweets(tweets, stream = "default") {
    return this.fetchJson("POST", `tweets?wait=true&stream=${stream}`, tweets);
  }
}

/** Opens `url`. The test fails on an uncaught error, a dialog, a CSP violation or a cross-origin request. */
export async function openPage(testContext, url, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  const pageErrors = [];
  const isCrossOrigin = (requestUrl) => requestUrl.origin !== new URL(url).origin;
  await context.route(isCrossOrigin, (route) => (pageErrors.push(route.request().url()), route.abort()));
  context.setDefaultTimeout(DEFAULT_TIMEOUT_MS);
  const page = await context.newPage();
  page.on("pageerror", (error) => pageErrors.push(error.stack));
  page.on("dialog", (dialog) => (pageErrors.push(dialog.message()), dialog.dismiss()));
  page.on("console", (message) => {
    const isFailedRequest = message.text().startsWith("Failed to load resource");
    if (message.type() === "error" && !isFailedRequest) pageErrors.push(message.text());
  });
  testContext.after(async () => {
    await context.close();
    assert.deepEqual(pageErrors, []);
  });
  await page.goto(url);
  await page.locator("main h1").waitFor();
  return page;
}

/** Waits for a level-1 heading that matches `name`. */
export function waitForHeading(page, name) {
  return page.getByRole("heading", { level: 1, name }).waitFor();
}

export function getHeadlines(page) {
  return page.locator(".event h2").allTextContents();
}

/** Asserts that axe-core finds no violation of any severity, and that the page has no horizontal overflow. */
export async function assertAccessible(page) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false, resultTypes: ["violations"] }));
  const violationMessages = violations.map(({ id, nodes: [node] }) => `${id}: ${node.html} ${node.failureSummary}`);
  assert.deepEqual(violationMessages, [], page.url());
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth), 0, page.url());
}

/** Returns 8 tweets about one earthquake by different authors, one minute apart from `startTime`. */
export function createEarthquakeTweets(startTime, transformText = (text) => text) {
  const texts = [
    "A magnitude 6.4 earthquake strikes Port Averil, killing at least 12 people",
    "Strong earthquake hits Port Averil, officials say 12 people died",
    "Rescuers search collapsed buildings after the Port Averil earthquake",
    "Earthquake in Port Averil killed 12 people and destroyed dozens of homes",
    "Government declares an emergency after a deadly earthquake struck Port Averil",
    "Port Averil earthquake: death toll rises to 12 as rescuers search the rubble",
    "The earthquake that struck Port Averil this morning has cut power to thousands",
    "Officials confirm 12 dead after the magnitude 6.4 earthquake near Port Averil",
  ];
  return texts.map((text, index) => ({
    text: transformText(text, index),
    user: `witness${index}`,
    lang: "en",
    created_at: new Date(new Date(startTime).getTime() + index * 60_000).toISOString(),
  }));
}
