// Builds a chart's content. A layer is {label, line, style}, with an optional band from `low` to `high`.

import { t } from "../lib/i18n.js";
import { buildLine } from "../lib/lines.js";
import { WEATHER_QUANTITIES, formatWithUnit, parseThresholds } from "../lib/quantities.js";
import { DAY, MINUTE, formatDuration, formatTime, toSeconds } from "../lib/time.js";
import { buildForecastLine, computeMeanError, groupRowsByProbe } from "./series.js";

const PROBE_STYLES = ["reading", "probe-2", "probe-3"];
const QUANTILES = ["q10", "q50", "q90"];
// Every other kind of alert belongs to the oxygen chart.
const ALERT_QUANTITIES = {
  low_ph: "ph",
  high_ph: "ph",
  low_temp: "water_temp",
  high_temp: "water_temp",
  high_nh3: "nh3",
};

/** Returns null if `data` has no readings or forecasts of `quantity`. Oxygen always has a chart. */
export function buildChartContent(quantity, data, { thresholds, latest }) {
  const { from, bucket, nights } = data;
  const rows = WEATHER_QUANTITIES.includes(quantity) ? data.weather : data.rows;
  const readings = buildReadingLayers(rows, quantity, bucket);
  const listForecasts = (response) => response?.forecasts.filter(({ metric }) => metric === quantity) ?? [];
  const [forecasts, [previous]] = [listForecasts(data.current), listForecasts(data.previous)];
  const isOxygen = quantity === "do";
  if (!readings.length && !forecasts.length && !isOxygen) return null;
  const missingReason = isOxygen && data.current?.missing.do;
  const bucketText = bucket === DAY ? t("period.1") : formatDuration(bucket);
  const forecastLayers = buildForecastLayers(forecasts, data.compareModels, latest[quantity]);
  return {
    ...{ from, bucket, nights, to: forecasts.length ? data.forecastEnd : data.to },
    layers: [...readings, ...forecastLayers, ...(previous ? [buildPreviousLayer(previous)] : [])],
    limits: parseThresholds(thresholds).filter((limit) => limit.quantity === quantity),
    alerts: data.alerts.filter(({ kind }) => (ALERT_QUANTITIES[kind] ?? "do") === quantity),
    runs: isOxygen ? data.runs : [],
    notes: [
      !readings.length && t("noReadings"),
      isOxygen && bucket > 0 && t("bucketNote", { duration: bucketText }),
      isOxygen && forecasts.length > 0 && t("bandNote"),
      missingReason && t("noForecastReason", { reason: missingReason }),
      data.previous && (previous || isOxygen) && describeForecastError(previous, readings, bucket),
      describeNextSample(forecasts[0]),
    ],
  };
}

function buildReadingLayers(rows, quantity, bucket) {
  const probes = [...groupRowsByProbe(rows, quantity)].sort(([a], [b]) => a.localeCompare(b));
  let styleIndex = 0;
  return probes.map(([probe, probeRows]) => {
    const toLine = (suffix = "") => buildLine(probeRows, quantity + suffix, bucket);
    if (!bucket || quantity === "wind_dir") {
      const layer = { line: toLine(), isMeasured: true };
      if (probe === "lab") return { ...layer, label: t("labSample"), style: "sample" };
      // A line would cross the whole chart wherever the wind direction wraps from 360° to 0°.
      const style = quantity === "wind_dir" ? "scatter" : PROBE_STYLES[styleIndex++ % PROBE_STYLES.length];
      return { ...layer, label: probe || t("measured"), style };
    }
    const band = { low: toLine("_min"), high: toLine("_max"), style: "reading", isMeasured: true };
    // A bucket's mean would hide a lethal oxygen minimum.
    if (quantity === "do") return { label: t("lowest"), line: band.low, ...band };
    return { label: t("mean"), line: toLine(), ...band };
  });
}

function buildBandLayer(forecast, label, style) {
  const [low, line, high] = QUANTILES.map((column) => buildForecastLine(forecast, column));
  return { label, line, low, high, style };
}

/** Prepends the `latest` reading to a forecast's lines, so that they continue the measured line. */
function anchorToLatest(layer, latest) {
  const { line, low, high } = layer;
  if (!latest || latest.stale || line.times.length < 2 || toSeconds(latest.time) >= line.times[0])
    return layer;
  const anchorTime = toSeconds(latest.time);
  const addAnchor = (edge) =>
    edge && { times: [anchorTime, ...edge.times], values: [latest.value, ...edge.values] };
  return { ...layer, anchorTime, line: addAnchor(line), low: addAnchor(low), high: addAnchor(high) };
}

/** Returns the preferred model's band and, if `compareModels` is set, the other models' medians. */
function buildForecastLayers([preferred, ...others], compareModels, latest) {
  if (!preferred) return [];
  const buildMedianLayer = (forecast) => ({
    label: forecast.model,
    line: buildForecastLine(forecast, "q50"),
    style: forecast.model === "yesterday" ? "baseline" : "comparison",
  });
  const band = buildBandLayer(preferred, t("forecastLabel", { model: preferred.model }), "forecast");
  const medians = compareModels ? others.map(buildMedianLayer) : [];
  return [band, ...medians].map((layer) => anchorToLatest(layer, latest));
}

function buildPreviousLayer(forecast) {
  const label = t("previousForecastLabel", { time: formatTime(forecast.issued_at) });
  return buildBandLayer(forecast, label, "previous");
}

function describeForecastError(forecast, readings, bucket) {
  if (!forecast) return t("noPreviousForecast");
  const tolerance = Math.max(bucket / 2, 15 * MINUTE);
  const error = readings.length ? computeMeanError(forecast, readings[0].line, tolerance) : null;
  if (error === null) return null;
  return t("previousForecastError", { model: forecast.model, error: formatWithUnit(forecast.metric, error) });
}

/** A model of lab samples forecasts a single point, which may be outside the chart's range. */
function describeNextSample(forecast) {
  if (forecast?.points.length !== 1) return null;
  const [low, value, high] = QUANTILES.map((key) => formatWithUnit(forecast.metric, forecast.points[0][key]));
  return t("nextSample", { value, low, high });
}
