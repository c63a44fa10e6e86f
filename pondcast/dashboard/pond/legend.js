// A chart's text: the legend, the values at the cursor, and a summary for screen readers.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { formatValue, formatWithUnit, getQuantityLabel } from "../lib/quantities.js";
import { DAY, MINUTE, formatTime } from "../lib/time.js";
import { renderLegendItem } from "../lib/widgets.js";
import { findNearestPoint } from "./series.js";

export function renderLegend(quantity, { layers, nights, alerts, runs }) {
  function renderLayerItems(layer) {
    if (!layer.isMeasured) return renderLegendItem(layer.style, layer.label);
    const range = h("span.hint", ` (${[...new Set(formatExtremes(quantity, [layer]))].join("–")})`);
    if (!layer.low) return renderLegendItem(layer.style, layer.label, range);
    return [renderLegendItem(layer.style, layer.label), renderLegendItem("range", t("range"), range)];
  }
  const hasAlerts = (severity) => alerts.some((alert) => alert.severity === severity);
  return [
    layers.map(renderLayerItems),
    quantity === "do" && nights.length > 0 && renderLegendItem("night", t("night")),
    runs.length > 0 && renderLegendItem("run", t("aeratorRun")),
    ["critical", "warning"]
      .filter(hasAlerts)
      .map((level) => renderLegendItem(level, t(`alertMark.${level}`))),
  ];
}

/** Lists each layer's point nearest to `time`, headed by the timestamp of the first. */
export function renderCursorValues(quantity, { layers, alerts, from, to, bucket }, time) {
  const tolerance = Math.max(bucket / 2, (to - from) / 100, 30 * MINUTE);
  const matches = layers
    .map((layer) => ({ layer, point: findNearestPoint(layer.line, time, tolerance) }))
    .filter(({ layer, point }) => point && point.time !== layer.anchorTime);
  const headingTime = matches[0]?.point.time ?? time;
  function renderValue({ layer: { label, low, high, style }, point }) {
    const formatEdge = (edge) => formatValue(quantity, findNearestPoint(edge, point.time, 0).value);
    const band = low && ` (${formatEdge(low)}–${formatEdge(high)})`;
    return renderLegendItem(style, `${label} `, h("b", formatWithUnit(quantity, point.value)), band);
  }
  const openAlerts = alerts.filter(({ start, end }) => start - tolerance <= time && time <= end + tolerance);
  return [
    h("li", h("b", bucket >= DAY ? formatTime(headingTime, "day") : formatTime(headingTime))),
    matches.map(renderValue),
    openAlerts.slice(0, 2).map(({ severity, kind }) => renderLegendItem(severity, t(`kind.${kind}`))),
  ];
}

/** Returns the formatted minimum and maximum of `layers`. */
function formatExtremes(quantity, layers) {
  function formatExtreme(edge, selectValue) {
    const values = layers.flatMap((layer) => (layer[edge] ?? layer.line).values);
    const extreme = values.filter((value) => value !== null).reduce((a, b) => selectValue(a, b));
    return formatValue(quantity, extreme);
  }
  return [formatExtreme("low", Math.min), formatExtreme("high", Math.max)];
}

export function describeChart(quantity, { layers }) {
  const measured = layers.filter((layer) => layer.isMeasured);
  const name = getQuantityLabel(quantity);
  if (!measured.length) return `${name}: ${t("noReadings")}`;
  const [low, high] = formatExtremes(quantity, measured);
  const gapCount = measured.flatMap((layer) => layer.line.values).filter((value) => value === null).length;
  return t("chartSummary", { name, low, high, count: gapCount });
}
