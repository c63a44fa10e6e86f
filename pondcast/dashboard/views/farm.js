// The farm view: one tile per pond, most severe first.

import { getResource, hasRole } from "../lib/api.js";
import { h, patchDom } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { renderIcon } from "../lib/icons.js";
import { createLoader } from "../lib/loader.js";
import { isUnacknowledged, liveState } from "../lib/polling.js";
import { formatValue } from "../lib/quantities.js";
import { MINUTE, formatTime, getNow } from "../lib/time.js";
import { renderBadge, renderHint, renderLegendItem, renderNotice, renderPondLink } from "../lib/widgets.js";
import { renderAckButton, renderAlertList, renderOpenAlerts, sortByUrgency } from "./alert-list.js";
import * as pondStatus from "./pond-status.js";
import { renderSparkline } from "./sparkline.js";

// Above this count, tiles shrink so that 60 fit a wall display.
const MAX_FULL_SIZE_TILES = 20;
const CURVE_REFRESH_SECONDS = 5 * MINUTE;
const LEGEND_STYLES = ["reading", "forecast", "threshold"];
const GUIDE_LINK = { href: "#/setup/guide" };

const isDense = () => liveState.ponds.length > MAX_FULL_SIZE_TILES;

export function mount(element) {
  const drawView = () => patchDom(element, renderFarm(liveState, loader.data?.curves ?? []));
  const loader = createLoader(() => getResource("/curves"), drawView);

  function update() {
    const states = liveState.ponds.map((pond) => [pond.name, pond.status, pond.tonight?.low]);
    if (states.length && !isDense()) loader.update([states, Math.floor(getNow() / CURVE_REFRESH_SECONDS)]);
    drawView();
  }

  return { update, destroy: loader.cancel };
}

function renderWelcome() {
  const hint = renderHint(t(hasRole("admin") ? "noPondsAdmin" : "noPondsOthers"));
  const guideLink = hasRole("admin") && h("a.button.primary", GUIDE_LINK, t("startSetup"));
  return h("section.panel.welcome", renderIcon("ponds"), h("h1", t("noPonds")), hint, guideLink);
}

function renderFarm({ farm, ponds, alerts }, curves) {
  if (!ponds.length) return renderWelcome();
  const findCurve = (pond) => !isDense() && curves.find((curve) => curve.pond === pond.name);
  const tiles = pondStatus.sortWorstFirst(ponds).map((pond) => renderTile(pond, findCurve(pond)));
  const warnings = Object.keys(farm.warnings)
    .filter((code) => code !== "no_alert_service") // the shell shows it on every page
    .map(renderSetupWarning);
  const farmAlerts = alerts.filter((alert) => alert.pond === null);
  const pondAlerts = alerts.filter((alert) => alert.pond !== null);
  const hasCurves = !isDense() && curves.some(({ readings }) => readings.length > 1);
  const legend = hasCurves && LEGEND_STYLES.map((style) => renderLegendItem(style, t(`sparkline.${style}`)));
  return [
    renderSummary(ponds),
    warnings.length > 0 && h("div.notices", warnings),
    farmAlerts.length > 0 && renderAlertList(sortByUrgency(farmAlerts)),
    h(isDense() ? "ul.tiles.dense" : "ul.tiles", tiles),
    h("ul.legend.hint", legend, ponds.some((pond) => pond.tonight) && h("li", t("riskHint"))),
    !isDense() && pondAlerts.length > 0 && renderOpenAlerts(pondAlerts),
  ];
}

function renderSummary(ponds) {
  const countPonds = (state) => ponds.filter((pond) => pondStatus.getPondState(pond) === state).length;
  const states = pondStatus.STATES.filter(countPonds);
  const title = h("h1", formatHeadline(ponds, states[0], countPonds(states[0])));
  const badges = states.map((state) => renderBadge(state, `${countPonds(state)} ${t(`state.${state}`)}`));
  return h("div.heading", title, h("p.state-counts", badges));
}

/** Counts every unmonitored pond, including those whose state is critical or shelved. */
function formatHeadline(ponds, worstState, count) {
  if (liveState.isOffline) return t("headline.offline");
  const lacksForecast = worstState === "ok" && ponds.some((pond) => pond.status === "ok" && !pond.tonight);
  const headline = t(`headline.${lacksForecast ? "okWithoutForecast" : worstState}`, { count });
  const unmonitoredCount = ponds.filter((pond) => pond.unmonitored).length;
  if (!unmonitoredCount) return headline;
  const prefix = ["critical", "warning", "risk"].includes(worstState) ? `${headline} · ` : "";
  return prefix + t("headline.stale", { count: unmonitoredCount });
}

function renderSetupWarning(code) {
  const content = hasRole("operator") ? h("a", GUIDE_LINK, t(`warning.${code}`)) : t(`warning.${code}`);
  return renderNotice(code.includes("channel") ? "critical" : "warning", content);
}

function renderTile(pond, curve) {
  const state = pondStatus.getPondState(pond);
  const unacknowledged = pond.alerts.filter(isUnacknowledged);
  const kindNames = [...new Set(pond.alerts.map((alert) => t(`kind.${alert.kind}`)))];
  const kinds = kindNames.join(isDense() ? " · " : "\n");
  const kindList = kinds && h("p.alert-kinds", { title: kinds }, renderIcon("alerts"), h("span", kinds));
  const acknowledgement = unacknowledged.length
    ? renderAckButton(unacknowledged)
    : kinds && h("span.acknowledged", renderIcon("ok"), t("acknowledged"));
  const footer = [kindList, renderAerators(pond), acknowledgement];
  const sparkline = curve && renderSparkline(pond, pond.unmonitored ? { ...curve, forecast: [] } : curve);
  return h(
    `li.tile.${state}`,
    { key: pond.name },
    h("div.title", h("h2", { title: pond.name }, renderPondLink(pond.name)), renderBadge(state)),
    h("div.tile-body", pondStatus.renderOxygen(pond), sparkline),
    pond.unmonitored && renderMonitoringGap(pond),
    renderTonight(pond),
    h(acknowledgement ? "div.tile-footer.compact" : "div.tile-footer", { key: "footer" }, footer),
  );
}

/** A dense tile has one line for the reason. The pond view has the advice too. */
function renderMonitoringGap(pond) {
  const detail = pondStatus.formatMonitoringGap(pond);
  const text = isDense() ? t(`gap.${pond.unmonitored}`) : detail;
  return h("p.monitoring-gap", { title: detail }, text);
}

function renderTonight(pond) {
  const tonight = pondStatus.getTonight(pond);
  if (!tonight) return !pond.unmonitored && h("p.tonight", t("noForecast"));
  const label = t(isDense() ? "tonightShort" : "lowTonight");
  const time = !isDense() && ` ${t("at", { time: formatTime(tonight.low_at, "clock") })}`;
  const minimum = h("span", `${label} `, h("b", formatValue("do", tonight.low)), time);
  const risk = h("span", `${t("risk")} `, h("b", pondStatus.formatRisk(tonight.risk)));
  return h(tonight.at_risk ? "p.tonight.at-risk" : "p.tonight", minimum, risk);
}

/** Uses the pond's actuators or, if it has none, the `aerators` count that its gateway reports. */
function renderAerators(pond) {
  const aerators = pondStatus.listAerators(pond);
  const reading = pondStatus.getFreshReading(pond, "aerators");
  if (!aerators.length && !reading) return null;
  const count = aerators.length ? aerators.filter(({ reported }) => reported).length : reading.value;
  const idleState = aerators.some(({ reported }) => reported === null) ? "unknown" : "off";
  const state = count ? (aerators.length === 1 ? "on" : "running") : idleState;
  const stateText = pondStatus.formatSwitchState(t(`switch.${state}`, { count }), aerators).toLowerCase();
  const text = h("span", h("span.label", `${t("aeration")} `), stateText);
  return h(count ? "p.aerator.running" : "p.aerator", renderIcon("power"), text);
}
