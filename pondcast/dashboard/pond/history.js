// A pond's charts over the selected period, and their toolbar.

import { buildFarmUrl } from "../lib/api.js";
import { renderActions, renderButton, renderPrimaryButton, renderToggle } from "../lib/buttons.js";
import { h, patchDom } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { renderIcon } from "../lib/icons.js";
import { createLoader } from "../lib/loader.js";
import { findPond } from "../lib/polling.js";
import { QUANTITIES, WEATHER_QUANTITIES } from "../lib/quantities.js";
import { DAY, HOUR, MINUTE, formatTime, getNow, toSeconds } from "../lib/time.js";
import { renderNotice } from "../lib/widgets.js";
import { createChart } from "./chart.js";
import { buildChartContent } from "./layers.js";
import { fetchPeriod } from "./period.js";

const PERIODS_SECONDS = [1, 3, 7, 30, 90, 365].map((days) => days * DAY);

/** `oxygenPanel` contains the oxygen chart and the controls, and `otherPanels` the remaining charts. */
export function createHistory(pondName) {
  // A null `end` tracks the current time.
  const selection = { duration: DAY, end: null, compareModels: false, showPrevious: false };
  const charts = new Map();
  const [toolbar, options] = [h("div.chart-tools"), h("div.actions.chart-options")];
  const [oxygen, water, weather] = [h("div"), h("div.charts"), h("div.charts")];
  const oxygenPanel = h(
    "section.panel.oxygen-chart",
    { "aria-label": t("charts") },
    toolbar,
    oxygen,
    options,
  );
  const waterPanel = h("section.panel", { hidden: true }, h("h2", t("water")), water);
  const weatherPanel = h("section.panel", { hidden: true }, h("h2", t("weather")), weather);
  const loader = createLoader(() => fetchPeriod(findPond(pondName), { ...selection }), drawCharts);

  function updateSelection(changes) {
    Object.assign(selection, changes);
    // Time elapses between a step back and a step forward, so `end` snaps to the current time.
    if (selection.end > getNow() - selection.duration / 10) selection.end = null;
    loader.reload();
    drawToolbar();
  }

  const renderOption = (key, isPressed, changes) =>
    renderToggle(t(key), isPressed, () => updateSelection(changes));
  const zoomTo = (from, to) =>
    updateSelection({ duration: Math.max(Math.min(to, getNow()) - from, HOUR), end: to });

  function drawToolbar() {
    const { duration, end, compareModels, showPrevious } = selection;
    const from = (end ?? getNow()) - duration;
    function renderStepButton(icon, label, sign) {
      const shiftPeriod = () => updateSelection({ end: (end ?? getNow()) + sign * duration });
      const attributes = { key: icon, "aria-label": label, disabled: sign > 0 && !end };
      return renderButton(renderIcon(icon), shiftPeriod, attributes);
    }
    const periodButtons = PERIODS_SECONDS.map((seconds) =>
      renderOption(`period.${seconds / DAY}`, seconds === duration, { duration: seconds }),
    );
    const formatBound = (time) =>
      formatTime(time, duration > 100 * DAY || getNow() - time > 180 * DAY ? "day" : "recent");
    const exportUrl = buildFarmUrl("/export", { pond: pondName, from, to: end });
    oxygenPanel.setAttribute("aria-busy", String(loader.isLoading));
    patchDom(
      toolbar,
      h("div.segments", { role: "group", "aria-label": t("period") }, periodButtons),
      renderActions(
        renderStepButton("back", t("earlier"), -1),
        h("span.period", `${formatBound(from)} – ${end ? formatBound(end) : t("now")}`),
        end && renderButton(t("backToNow"), () => updateSelection({ end: null })),
        renderStepButton("forward", t("later"), 1),
      ),
      loader.error && renderNotice("warning", t("chartFailed", { cause: loader.error.message })),
    );
    patchDom(
      options,
      renderLastReadingsButton(from),
      renderOption("compareModels", compareModels, { compareModels: !compareModels, end: null }),
      renderOption("previousForecast", showPrevious, { showPrevious: !showPrevious, end: null }),
      h("a.button", { href: exportUrl, download: `${pondName}.csv` }, t("download")),
    );
  }

  /** Appears if the pond's last reading precedes `from`, as after an outage or the import of an old file. */
  function renderLastReadingsButton(from) {
    const times = Object.values(findPond(pondName)?.latest ?? {}).map(({ time }) => toSeconds(time));
    const lastTime = Math.max(...times);
    const showLastReadings = () => updateSelection({ end: lastTime + HOUR });
    return lastTime > 0 && lastTime < from && renderPrimaryButton(t("showLast"), showLastReadings);
  }

  function drawCharts() {
    const pond = findPond(pondName);
    if (loader.data && pond) {
      const contents = new Map(QUANTITIES.map((name) => [name, buildChartContent(name, loader.data, pond)]));
      for (const [quantity, content] of contents) {
        if (content && !charts.has(quantity)) charts.set(quantity, createChart(quantity, zoomTo));
        if (content) continue;
        charts.get(quantity)?.destroy();
        charts.delete(quantity);
      }
      arrangeCharts();
      // A chart's size depends on the layout, so all are attached before any is drawn.
      for (const [quantity, chart] of charts) chart.draw(contents.get(quantity));
    }
    drawToolbar();
  }

  /** Orders the charts by `QUANTITIES`. A chart at its correct index is not moved, to preserve its focus. */
  function arrangeCharts() {
    const getContainer = (name) =>
      name === "do" ? oxygen : WEATHER_QUANTITIES.includes(name) ? weather : water;
    for (const container of [oxygen, water, weather]) {
      const quantities = QUANTITIES.filter((name) => charts.has(name) && getContainer(name) === container);
      for (const [index, quantity] of quantities.entries()) {
        const [{ element }, current] = [charts.get(quantity), container.children[index] ?? null];
        if (current !== element) container.insertBefore(element, current);
      }
    }
    waterPanel.hidden = !water.children.length;
    weatherPanel.hidden = !weather.children.length;
  }

  /** A short period reloads on every change. A long one is expensive, and reloads every 15 minutes. */
  function update() {
    const { latest, alerts, actuators, tonight, thresholds } = findPond(pondName);
    const isRecent = selection.duration <= 3 * DAY && !selection.end;
    const liveData = isRecent ? [latest, alerts.map(({ id }) => id), actuators, tonight] : [];
    loader.update([thresholds, liveData, Math.floor(getNow() / ((isRecent ? 2 : 15) * MINUTE))]);
    drawToolbar();
  }

  function destroy() {
    loader.cancel();
    for (const chart of charts.values()) chart.destroy();
  }

  return { oxygenPanel, otherPanels: [waterPanel, weatherPanel], update, destroy, repaint: drawCharts };
}
