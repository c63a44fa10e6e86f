// One quantity's chart. Its legend shows the values at the cursor, which a pointer or the arrow keys move.

import { h, patchDom } from "../lib/dom.js";
import { liveState } from "../lib/polling.js";
import { getQuantityLabel } from "../lib/quantities.js";
import { DAY, formatTime } from "../lib/time.js";
import { renderHint } from "../lib/widgets.js";
import { describeChart, renderLegend, renderCursorValues } from "./legend.js";
import { getColor, getFont, paintBackground, paintForeground } from "./annotations.js";

// Each style has a matching `.key-STYLE` rule in pond.css.
const STYLES = {
  reading: { color: "accent" },
  "probe-2": { color: "text", dash: [8, 3] },
  "probe-3": { color: "muted", dash: [2, 3] },
  sample: { color: "text", pointSize: 9 },
  scatter: { color: "accent", pointSize: 3 },
  forecast: { color: "forecast", dash: [8, 4] },
  comparison: { color: "comparison" },
  baseline: { color: "text", dash: [2, 3] },
  previous: { color: "muted", dash: [8, 4] },
};
const Y_INCREMENTS = { wind_dir: [90, 180], aerators: [1, 2, 5, 10, 20, 50] };
const KEYBOARD_STEP_COUNT = 96;

const uPlot = await new Promise((resolve, reject) => {
  const src = new URL("../vendor/uPlot.iife.min.js", import.meta.url);
  document.head.append(h("script", { src, onload: () => resolve(window.uPlot), onerror: reject }));
});

/** `draw` takes {layers, limits, nights, alerts, runs, notes, from, to, bucket}. */
export function createChart(quantity, onZoom) {
  const canvas = h("div.plot", { tabindex: 0, role: "img", onkeydown, onblur: () => moveCursor(-10) });
  const legend = h("ul.legend");
  const notes = h("div");
  const caption = h("figcaption", getQuantityLabel(quantity));
  const element = h("figure.chart", { "data-quantity": quantity }, caption, canvas, legend, notes);
  const getSize = () => ({ width: canvas.clientWidth, height: canvas.clientHeight });
  const resizePlot = () => plot && plot.width !== canvas.clientWidth && plot.setSize(getSize());
  const observer = new ResizeObserver(resizePlot);
  let plot = null;
  let content = null;
  observer.observe(canvas);

  function moveCursor(left) {
    plot.setCursor({ left, top: left < 0 ? left : 0 });
  }

  function onkeydown(event) {
    const sign = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!sign) return;
    event.preventDefault();
    const width = plot.over.clientWidth;
    const left = plot.cursor.left < 0 ? width / 2 : plot.cursor.left + (sign * width) / KEYBOARD_STEP_COUNT;
    moveCursor(Math.max(0, Math.min(width, left)));
  }

  function showLegend({ cursor }) {
    const time = cursor.left >= 0 ? plot.posToVal(cursor.left, "x") : null;
    legend.setAttribute("aria-live", document.activeElement === canvas ? "polite" : "off");
    const items =
      time === null ? renderLegend(quantity, content) : renderCursorValues(quantity, content, time);
    patchDom(legend, items);
  }

  function handleSelect({ select }) {
    if (select.width > 10)
      onZoom(...[select.left, select.left + select.width].map((x) => Math.round(plot.posToVal(x, "x"))));
  }

  function draw(newContent) {
    content = newContent;
    plot?.destroy();
    const { series, bands, data } = buildSeries(content.layers);
    const hooks = {
      drawClear: [(target) => paintBackground(target, content)],
      draw: [(target) => paintForeground(target, content)],
      setCursor: [showLegend],
      setSelect: [handleSelect],
    };
    const options = { ...getSize(), ...buildPlotOptions(quantity, content), series, bands, hooks };
    plot = new uPlot(options, data, canvas);
    for (const name of ["pointerdown", "pointermove"])
      plot.over.addEventListener(name, (event) => event.pointerType === "touch" && moveCursor(event.offsetX));
    canvas.setAttribute("aria-label", describeChart(quantity, content));
    patchDom(legend, renderLegend(quantity, content));
    patchDom(notes, content.notes.filter(Boolean).map(renderHint));
  }

  function destroy() {
    observer.disconnect();
    plot?.destroy();
    element.remove();
  }

  return { element, draw, destroy };
}

function buildSeries(layers) {
  const [series, bands, tables] = [[{}], [], []];
  function addSeries(line, options) {
    tables.push([line.times, line.values]);
    return series.push(options) - 1;
  }
  for (const { line, low, high, style } of layers) {
    const { dash = [], pointSize, color: name } = STYLES[style];
    const stroke = getColor(name);
    const edge = { stroke: "transparent", points: { show: false } };
    if (low) bands.push({ series: [addSeries(high, edge), addSeries(low, edge)], fill: `${stroke}2e` });
    // An isolated reading is in no line segment, so it is drawn as a point.
    const isIsolated = (index) => line.values[index - 1] == null && line.values[index + 1] == null;
    const pointTimes = new Set(line.times.filter((_, index) => pointSize || isIsolated(index)));
    const filter = (plot) => plot.data[0].flatMap((time, index) => (pointTimes.has(time) ? [index] : []));
    addSeries(line, {
      stroke,
      width: 2,
      dash: dash.map((length) => length * devicePixelRatio),
      points: { show: false, filter, size: pointSize ?? 5, fill: stroke },
      ...(pointSize && { paths: () => null }),
    });
  }
  return tables.length
    ? { series, bands, data: uPlot.join(tables) }
    : { series: [{}, {}], bands, data: [[], []] };
}

function buildPlotOptions(quantity, { from, to, limits }) {
  const axis = {
    stroke: getColor("muted"),
    font: getFont(),
    grid: { stroke: getColor("grid"), width: 1 },
    ticks: { show: false },
  };
  function getYRange(_, low, high) {
    // The oxygen axis always includes the thresholds, to show the margin above them.
    if (quantity === "do")
      return [Math.min(0, low ?? 0), Math.max(high ?? 0, ...limits.map(({ value }) => value)) * 1.12];
    if (quantity === "wind_dir") return [0, 360];
    if (quantity === "aerators") return [0, Math.ceil(high ?? 0) + 1];
    return low === null || (low === 0 && high === 0) ? [0, 1] : uPlot.rangeNum(low, high, 0.15, true);
  }
  return {
    legend: { show: false },
    padding: [8, to - from > 60 * DAY ? 26 : 16, 0, 0],
    cursor: { y: false, points: { show: false }, drag: { setScale: false }, bind: { dblclick: () => null } },
    tzDate: (time) => uPlot.tzDate(new Date(time * 1000), liveState.farm.timezone),
    scales: { x: { range: [from, to] }, y: { range: getYRange } },
    axes: [
      {
        ...axis,
        size: 28,
        space: to - from > 60 * DAY ? 72 : 50,
        values: (_, times, __, ___, step) => times.map((time) => formatTick(time, step)),
      },
      {
        ...axis,
        size: quantity === "do" ? 30 : 50,
        values: (_, values) => values.map(String),
        ...(Y_INCREMENTS[quantity] && { incrs: Y_INCREMENTS[quantity], space: 20 }),
      },
    ],
  };
}

function formatTick(time, step) {
  if (step >= 28 * DAY) return formatTime(time, "month");
  return formatTime(time, step >= DAY || formatTime(time, "clock") === "00:00" ? "date" : "clock");
}
