// Client for the public API. Paths are relative, so that a reverse proxy can add a path prefix.

import { buildQueryString } from "./router.js";

/** @import { IngestReport, ListPage, QueryParams } from "./types.js" */

const API_KEY_STORAGE_KEY = "tidings.key";
const MAX_PAGE_SIZE = 1000;
const REQUEST_TIMEOUT_MS = 30_000;

/** A failed API request. `status` is the HTTP status, or 0 if no response was received. */
export class ApiError extends Error {
  /** @param {number} status @param {string} body an RFC 9457 document, unless the response came from a proxy */
  constructor(status, body = "") {
    const problemDetails = parseObject(body);
    super(
      problemDetails.detail ?? (status ? `the server answered with status ${status}` : "the server cannot be reached"),
    );
    this.status = status;
    /** @type {string | undefined} */
    this.code = problemDetails.code;
    /** @type {IngestReport | undefined} Counts of the records that an upload processed before it failed. */
    this.report = "accepted" in problemDetails ? problemDetails : undefined;
  }

  get needsKey() {
    return this.status === 401 || this.code === "insufficient_scope";
  }

  /** `true` if a retry of the same request may succeed: a network error, status 429 or a 5xx status. */
  get isTransient() {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

/** @param {string} body */
function parseObject(body) {
  try {
    return Object(JSON.parse(body));
  } catch {
    return {};
  }
}

export function getStoredKey() {
  return sessionStorage.getItem(API_KEY_STORAGE_KEY) ?? localStorage.getItem(API_KEY_STORAGE_KEY);
}

/**
 * Stores `key` in local storage if `isPersistent`, otherwise in session storage. An empty `key` deletes the stored key.
 * @param {string} key
 * @param {boolean} [isPersistent]
 */
export function storeKey(key, isPersistent) {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(API_KEY_STORAGE_KEY);
  if (key) (isPersistent ? localStorage : sessionStorage).setItem(API_KEY_STORAGE_KEY, key);
}

/** @returns {Record<string, string>} */
function getAuthHeaders() {
  const key = getStoredKey();
  return key ? { Authorization: `Bearer ${key}` } : {};
}

/**
 * @param {string} path
 * @param {QueryParams} params
 * @param {RequestInit} [options]
 */
export async function sendRequest(path, params, options) {
  const defaults = { headers: getAuthHeaders(), signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS) };
  const response = await fetch(path + buildQueryString(params), { ...defaults, ...options }).catch(throwNetworkError);
  if (!response.ok) throw new ApiError(response.status, await response.text().catch(throwNetworkError));
  return response;
}

/** @returns {never} */
function throwNetworkError() {
  throw new ApiError(0);
}

/**
 * @param {string} method
 * @param {string} path
 * @param {QueryParams} [params]
 * @param {object} [body]
 * @returns {Promise<any>}
 */
export async function fetchJson(method, path, params = {}, body) {
  const response = await sendRequest(path, params, { method, body: JSON.stringify(body) });
  return response.json().catch(throwNetworkError);
}

/**
 * Fetches and concatenates the pages of a list, up to the last page or `maxItems` items.
 * @param {string} path
 * @param {string} arrayField name of the response field that contains the items
 * @param {QueryParams} [params]
 * @param {number} [maxItems]
 * @returns {Promise<any>}
 */
export async function fetchList(path, arrayField, params, maxItems = Infinity) {
  const items = [];
  /** @type {ListPage & Record<string, any> | undefined} */
  let page;
  do {
    const limit = Math.min(maxItems - items.length, MAX_PAGE_SIZE);
    page = await fetchJson("GET", path, { ...params, limit, cursor: page?.next_cursor });
    items.push(...(page?.[arrayField] ?? []));
  } while (page?.next_cursor && items.length < maxItems);
  return { ...page, [arrayField]: items };
}

/**
 * Uploads `file` in a POST request. Uses XMLHttpRequest because `fetch` does not report upload progress.
 * @param {string} path
 * @param {QueryParams} params
 * @param {File} file
 * @param {(fraction: number) => void} onProgress
 * @returns {Promise<IngestReport>}
 */
export function uploadFile(path, params, file, onProgress) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest();
    xhr.open("POST", path + buildQueryString(params));
    for (const [name, value] of Object.entries(getAuthHeaders())) xhr.setRequestHeader(name, value);
    xhr.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 1);
    xhr.onloadend = () => {
      if (xhr.status === 200) resolve(parseObject(xhr.responseText));
      else reject(new ApiError(xhr.status, xhr.responseText));
    };
    xhr.send(file);
  });
}
