// Polls the farm's state, and tracks whether the server is reachable.

import { fetchJson, getResource, signIn } from "./api.js";
import { getLanguage, selectLanguage } from "./i18n.js";
import { getNow, setTimeZone } from "./time.js";

const POLL_INTERVAL_MS = 5000;
const RETRY_DELAY_MS = 1000;
const POLL_OPTIONS = { timeoutSeconds: 8, useCache: true };
// The role and service health rarely change, and the connection may be metered.
const POLLS_PER_FULL_REFRESH = 6;
const INITIAL_STATE = { farm: null, ponds: [], alerts: [], health: null, updatedAt: null, isOffline: false };

export const liveState = { ...INITIAL_STATE };
let listener = null;
let timer = null;
let latestPollId = 0;
let failureCount = 0;

export const findPond = (name) => liveState.ponds.find((pond) => pond.name === name);
export const isUnacknowledged = (alert) => !alert.acknowledged_at && !alert.cleared_at;
/** A shelved pond's alerts stay open, but are suppressed. */
export const isSuppressed = (alert) => Boolean(findPond(alert.pond)?.shelved_until);
export const needsAcknowledgement = (alert) => isUnacknowledged(alert) && !isSuppressed(alert);
export const isAudible = (alert) => alert.level === "critical" && needsAcknowledgement(alert);

/** Calls `newListener.onChange()` after each poll, or `onUnauthorized()` if the token is rejected. */
export function startPolling(newListener) {
  listener = newListener;
  return refreshState();
}

export function stopPolling() {
  clearTimeout(timer);
  listener = null;
  latestPollId += 1;
  failureCount = 0;
  Object.assign(liveState, INITIAL_STATE);
}

/** Refetches all state immediately. */
export async function refreshState() {
  if (listener) await pollServer(true);
}

async function pollServer(isFullRefresh) {
  clearTimeout(timer);
  const pollId = ++latestPollId;
  const result = await fetchState(isFullRefresh).catch((error) => error);
  if (pollId !== latestPollId) return;
  if (result.status === 401) return listener.onUnauthorized();
  failureCount = result instanceof Error ? failureCount + 1 : 0;
  // A single failure may be packet loss.
  liveState.isOffline = failureCount > 1;
  liveState.serverError = result.status ? result.message : null;
  if (!failureCount) Object.assign(liveState, result, { updatedAt: getNow() });
  const isNextFull = failureCount > 0 || pollId % POLLS_PER_FULL_REFRESH === 0;
  timer = setTimeout(() => pollServer(isNextFull), failureCount === 1 ? RETRY_DELAY_MS : POLL_INTERVAL_MS);
  listener.onChange();
}

async function fetchState(isFullRefresh) {
  const [farm, healthUpdate] = await Promise.all([fetchFarm(), isFullRefresh && fetchHealthAndRole()]);
  const [{ ponds }, { alerts }] = await Promise.all([
    getResource("/ponds", { language: getLanguage() }, POLL_OPTIONS),
    getResource("/alerts", { state: "open", limit: 1000, language: getLanguage() }, POLL_OPTIONS),
  ]);
  return { ...healthUpdate, farm, ponds, alerts };
}

/** Part of every poll, because `farm.warnings` says whether an alert service is running. */
async function fetchFarm() {
  const { farms } = await fetchJson("GET", "api/v1/farms", POLL_OPTIONS);
  setTimeZone(farms[0].timezone);
  selectLanguage(farms[0].language);
  return farms[0];
}

async function fetchHealthAndRole() {
  const [health] = await Promise.all([
    // A proxy may not forward /healthz, and the dashboard works without it.
    fetchJson("GET", "healthz", { ...POLL_OPTIONS, acceptedStatus: 503 }).catch(() => null),
    signIn(null, POLL_OPTIONS),
  ]);
  return { health: health?.services ? health : null };
}
