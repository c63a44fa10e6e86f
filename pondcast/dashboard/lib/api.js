// The REST client. URLs are relative, so the dashboard also works under a proxy's sub-path.

import { t } from "./i18n.js";
import { syncClock } from "./time.js";

export const ROLES = ["viewer", "operator", "admin"];
const MARKER_COOKIE = "pondcast-signed-in";
// URL -> {etag, content}, for conditional requests.
const responseCache = new Map();

/** The token's name, role and farm, after sign-in. */
export const session = {};

class ApiError extends Error {
  /** `status` is 0 if no response arrived. */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasRole = (role) => ROLES.indexOf(session.role) >= ROLES.indexOf(role);

/** A template tag that percent-encodes each substitution. */
export const encodePath = (parts, ...names) => String.raw(parts, ...names.map(encodeURIComponent));

export function buildFarmUrl(path, query = {}) {
  const toPairs = ([name, values]) => [values].flat().map((value) => [name, value]);
  const pairs = Object.entries(query).flatMap(toPairs);
  const params = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== ""));
  return `${encodePath`api/v1/farms/${session.farm}`}${path}?${params}`;
}

/** `timeoutSeconds` includes reading the body, so that a stalled server counts as offline. */
export async function fetchJson(method, url, options = {}) {
  const { body, token, timeoutSeconds = 45, acceptedStatus, useCache } = options;
  const headers = { "X-Requested-With": "pondcast" };
  if (token) headers.Authorization = `Bearer ${token}`;
  if (body) headers["Content-Type"] = body instanceof Blob ? "application/octet-stream" : "application/json";
  const cached = responseCache.get(url);
  if (cached) headers["If-None-Match"] = cached.etag;
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), timeoutSeconds * 1000);
  let response, content;
  try {
    const payload = body instanceof Blob ? body : JSON.stringify(body);
    response = await fetch(url, { method, headers, body: payload, signal: controller.signal });
    const text = await response.text();
    content = [204, 304].includes(response.status) ? cached?.content : JSON.parse(text);
  } catch {
    const status = response && !response.ok ? response.status : 0;
    throw new ApiError(status, status ? t("errorResponse", { status }) : t("noResponse"));
  } finally {
    clearTimeout(timer);
  }
  syncClock(response.headers.get("Date"));
  const etag = response.headers.get("ETag");
  if (useCache && etag) responseCache.set(url, { etag, content });
  if (response.ok || [304, acceptedStatus].includes(response.status)) return content;
  throw new ApiError(response.status, content.detail ?? t("errorResponse", { status: response.status }));
}

export const getResource = (path, query, options) => fetchJson("GET", buildFarmUrl(path, query), options);
export const sendRequest = (method, path, body, query) =>
  fetchJson(method, buildFarmUrl(path, query), { body });

export const hasSessionCookie = () => document.cookie.includes(`${MARKER_COOKIE}=`);

/** With `token`, sets the session cookie. Without it, loads the session of the existing cookie. */
export async function signIn(token, options) {
  if (token && !/^[!-~]+$/.test(token)) throw new ApiError(401, t("invalidToken"));
  Object.assign(session, await fetchJson(token ? "POST" : "GET", "api/v1/session", { token, ...options }));
}

export function clearSession() {
  responseCache.clear();
  document.cookie = `${MARKER_COOKIE}=; max-age=0; path=/`;
  for (const name of Object.keys(session)) delete session[name];
}
