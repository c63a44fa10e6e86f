// Fetches the data for the charts of one period.

import { getResource, encodePath } from "../lib/api.js";
import { DAY, HOUR, MINUTE, getNow, toSeconds } from "../lib/time.js";
import { listAerators } from "../views/pond-status.js";

const MAX_RAW_SECONDS = 2 * DAY;
const BUCKETS_SECONDS = [10 * MINUTE, 30 * MINUTE, HOUR, 2 * HOUR, 6 * HOUR, DAY];
const MAX_BUCKET_COUNT = 450;
// Over a longer period, the shaded nights would be too narrow to distinguish.
const MAX_NIGHTS_SECONDS = 31 * DAY;

/** In the result, `bucket` is in seconds (0 for raw readings), and `forecastEnd` replaces `to` in a forecast's chart. */
export async function fetchPeriod(pond, selection) {
  const { duration, compareModels, showPrevious } = selection;
  const end = selection.end ?? getNow();
  const [from, to] = [end - duration, selection.end ?? end + DAY];
  const isWideEnough = (seconds) => duration / seconds <= MAX_BUCKET_COUNT;
  const bucket = duration <= MAX_RAW_SECONDS ? 0 : (BUCKETS_SECONDS.find(isWideEnough) ?? DAY);
  const pondPath = encodePath`/ponds/${pond.name}`;
  const [rows, weather, current, previous, nightList, alerts, ...runs] = await Promise.all([
    fetchRows(`${pondPath}/readings`, from, to, bucket),
    fetchRows("/weather", from, to, bucket),
    selection.end ? null : getResource(`${pondPath}/forecasts`),
    showPrevious && !selection.end ? getResource(`${pondPath}/forecasts`, { at: end - DAY }) : null,
    duration <= MAX_NIGHTS_SECONDS ? getResource("/nights", { from, to }) : null,
    fetchPages("/alerts", "alerts", { pond: pond.name, from, limit: 1000 }),
    ...listAerators(pond).map(({ name }) => getResource(encodePath`/actuators/${name}/runs`, { from, to })),
  ]);
  const toInterval = (start, stop) => ({ start: toSeconds(start), end: toSeconds(stop ?? getNow()) });
  return {
    ...{ rows, weather, current, previous, bucket, compareModels, from, forecastEnd: to },
    to: selection.end ?? end + duration / 50,
    nights: (nightList?.nights ?? []).map((night) => toInterval(night.start, night.end)),
    runs: runs.flatMap((response) => response.runs).map((run) => toInterval(run.start, run.end)),
    alerts: alerts.map((alert) => ({ ...alert, ...toInterval(alert.raised_at, alert.cleared_at) })),
  };
}

async function fetchRows(path, from, to, bucket) {
  const rows = await fetchPages(path, "readings", { from, to, bucket: bucket || null, limit: 10000 });
  // A bucket is plotted at its midpoint, which for the newest bucket may be in the future.
  const maxTime = bucket ? getNow() : Infinity;
  for (const row of rows) row.seconds = Math.min(toSeconds(row.time) + bucket / 2, maxTime);
  return rows;
}

async function fetchPages(path, listKey, query) {
  const items = [];
  while (query) {
    const page = await getResource(path, query);
    items.push(...page[listKey]);
    // Use only the query of `next`: behind a proxy, its host may be wrong.
    query = page.next && Object.fromEntries(new URL(page.next).searchParams);
  }
  return items;
}
