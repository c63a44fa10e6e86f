// A tile's sparkline: 12 hours of oxygen, 12 hours of forecast, and the critical threshold.

import { createSvg } from "../lib/dom.js";
import { buildLine } from "../lib/lines.js";
import { HOUR, MINUTE, getNow, toSeconds } from "../lib/time.js";
import { getFreshReading } from "./pond-status.js";

const SPAN_SECONDS = 24 * HOUR;
const BUCKET_SECONDS = 30 * MINUTE;
const [WIDTH, HEIGHT, MARGIN] = [160, 48, 4];
// Hidden from screen readers, because the tile's text has the same information.
const ATTRIBUTES = { class: "sparkline", preserveAspectRatio: "none", "aria-hidden": true };

export function renderSparkline(pond, { readings, forecast }) {
  const threshold = pond.thresholds.do_critical;
  const latest = getFreshReading(pond, "do");
  const rows = readings
    .map((reading) => ({ seconds: toSeconds(reading.time) + BUCKET_SECONDS / 2, value: reading.do_min }))
    .filter((row) => !latest || row.seconds < toSeconds(latest.time));
  // `latest` is polled more often than `readings`, so it is newer.
  if (latest) rows.push({ seconds: toSeconds(latest.time), value: latest.value });
  if (rows.length < 2) return null;

  const bandValues = forecast.flatMap(({ q10, q90 }) => [q10, q90]);
  const extent = [threshold - 1, threshold + 2, ...rows.map((row) => row.value), ...bandValues];
  const [min, max] = [Math.min(...extent), Math.max(...extent)];
  const toX = (time) => (((toSeconds(time) - getNow()) / SPAN_SECONDS + 0.5) * WIDTH).toFixed(1);
  const toY = (value) => (MARGIN + ((max - value) / (max - min)) * (HEIGHT - 2 * MARGIN)).toFixed(1);
  const toPoint = (time, value) => `${toX(time)} ${toY(value)}`;
  const { times, values } = buildLine(rows, "value", BUCKET_SECONDS);
  const toSegment = (value, index) =>
    value === null ? "" : `${values[index - 1] == null ? "M" : "L"}${toPoint(times[index], value)}h0`;
  const origin = latest ? [toPoint(latest.time, latest.value)] : [];
  const listPoints = (column) => [...origin, ...forecast.map((row) => toPoint(row.time, row[column]))];
  const band = [...listPoints("q10"), ...listPoints("q90").reverse()];
  const renderPath = (className, data) => createSvg("path", { class: className, d: data });
  return createSvg("svg", { ...ATTRIBUTES, viewBox: `0 0 ${WIDTH} ${HEIGHT}` }, [
    forecast.length > 0 && renderPath("band", `M${band.join("L")}z`),
    renderPath("threshold", `M0 ${toY(threshold)}H${WIDTH}`),
    forecast.length > 0 && renderPath("forecast", `M${listPoints("q50").join("L")}`),
    renderPath("history", values.map(toSegment).join("")),
    latest && renderPath("latest-point", `M${origin[0]}h0`),
  ]);
}
