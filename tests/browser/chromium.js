// Locates and launches Chromium.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "playwright-core";

export function launchBrowser() {
  const candidatePaths = process.env.PATH.split(delimiter).map((directory) => join(directory, "chromium"));
  const executablePath = process.env.CHROMIUM ?? candidatePaths.find(existsSync);
  assert.ok(executablePath, "`chromium` was not found on PATH; install it or set CHROMIUM to a browser executable");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
