// Subscribes to a stream's server-sent events. Uses `fetch` because `EventSource` cannot send an API key header.

import { sendRequest } from "./api.js";

/** The server sends a heartbeat at least every 15 seconds. */
const IDLE_TIMEOUT_MS = 45_000;
const INITIAL_RETRY_DELAY_MS = 1000;
const MAX_RETRY_DELAY_MS = 15_000;

/**
 * Calls `onChange` on each message, connect and disconnect, until `abortSignal` is aborted. A subscriber that
 * reloads its lists on every call misses no change, so `Last-Event-ID` is not needed.
 * @param {string} stream
 * @param {(isConnected: boolean) => void} onChange
 * @param {AbortSignal} abortSignal
 */
export async function subscribeToChanges(stream, onChange, abortSignal) {
  let retryDelayMs = INITIAL_RETRY_DELAY_MS;
  const onMessage = () => {
    retryDelayMs = INITIAL_RETRY_DELAY_MS;
    onChange(true);
  };
  while (!abortSignal.aborted) {
    // Ignore the error: the loop reconnects regardless of why the connection ended.
    await readEventStream(stream, onMessage, abortSignal).catch(() => {});
    if (!abortSignal.aborted) onChange(false);
    await new Promise((resolve) => setTimeout(resolve, retryDelayMs));
    retryDelayMs = Math.min(retryDelayMs * 2, MAX_RETRY_DELAY_MS);
  }
}

/** @param {string} stream @param {() => void} onMessage @param {AbortSignal} abortSignal */
async function readEventStream(stream, onMessage, abortSignal) {
  const idleController = new AbortController();
  const startIdleTimer = () => setTimeout(() => idleController.abort(), IDLE_TIMEOUT_MS);
  let idleTimer = startIdleTimer();
  const signal = AbortSignal.any([abortSignal, idleController.signal]);
  const { body, headers } = await sendRequest("events/live", { stream }, { signal, cache: "no-store" });
  // During an outage the response is an empty 200 with `Retry-After`.
  if (!body || headers.has("retry-after")) return;
  onMessage();
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let partialLine = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    clearTimeout(idleTimer);
    idleTimer = startIdleTimer();
    const lines = (partialLine + chunk.value).split("\n");
    partialLine = lines.pop() ?? "";
    if (lines.some((line) => line.startsWith("event:"))) onMessage();
  }
}
