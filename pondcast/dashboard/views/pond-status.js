// A pond's display state, sort order and current oxygen, shared by the farm view and the pond view.

import { h } from "../lib/dom.js";
import { renderIcon } from "../lib/icons.js";
import { formatValue, formatPercent } from "../lib/quantities.js";
import { t } from "../lib/i18n.js";
import { liveState } from "../lib/polling.js";
import { formatAge, formatTime } from "../lib/time.js";

export const STATES = ["critical", "stale", "warning", "risk", "unknown", "ok", "shelved", "empty"];

/** `ok` needs a current response from the server. */
export function getPondState({ status, tonight }) {
  if (status !== "ok") return status;
  return tonight?.at_risk ? "risk" : liveState.isOffline ? "unknown" : "ok";
}

/** The forecast of an unmonitored pond may report a risk, but not the absence of one. */
export const getTonight = ({ tonight, unmonitored }) => (unmonitored && !tonight?.at_risk ? null : tonight);
export const formatMonitoringGap = ({ unmonitored: gap }) =>
  t("unmonitoredDetail", { reason: t(`gap.${gap}`), advice: t(`gapAdvice.${gap}`) });
export const isLiveReading = ({ stale, suspect, probe }) => !stale && !suspect && probe !== "lab";
export const getFreshReading = ({ latest }, quantity) => (latest[quantity]?.stale ? null : latest[quantity]);

/** Sorts by state, then by the current deficit below `do_critical`, then by tonight's risk and minimum. */
export function sortWorstFirst(ponds) {
  const ranked = ponds.map((pond) => {
    const getMargin = (value) => (value ?? 99) - pond.thresholds.do_critical;
    const oxygen = getFreshReading(pond, "do")?.value;
    const risk = Math.round((pond.tonight?.risk ?? 0) * 20);
    const stateIndex = STATES.indexOf(getPondState(pond));
    const nightMargin = getMargin(pond.tonight?.low ?? oxygen);
    return { pond, rank: [stateIndex, Math.min(getMargin(oxygen), 0), -risk, nightMargin] };
  });
  const compareRanks = (a, b) => a.rank.map((value, index) => value - b.rank[index]).find(Boolean) ?? 0;
  return ranked.sort(compareRanks).map(({ pond }) => pond);
}

export function renderOxygen(pond) {
  const oxygen = pond.latest.do;
  if (!oxygen) return h("p.oxygen.missing", h("b", "–"), h("span.trend", t("noOxygen")));
  const className = oxygen.stale || oxygen.suspect ? ".expired" : oxygen.probe === "lab" ? ".sample" : "";
  return h(
    `p.oxygen${className}`,
    h("b", formatValue("do", oxygen.value)),
    h("span.unit", "mg/L"),
    isLiveReading(oxygen) ? renderTrend(oxygen) : h("span.trend", renderQualifier(oxygen)),
  );
}

/** States why a value is not a live reading. */
export function renderQualifier({ probe, suspect, time }) {
  if (probe === "lab") return t("sampledAt", { time: formatTime(time) });
  return suspect ? [renderIcon("warning"), t("suspect")] : [renderIcon("stale"), formatAge(time)];
}

function renderTrend({ trend: rate, trend_direction: direction }) {
  if (!direction) return null;
  const rateText = t("perHour", { rate: `${rate > 0 ? "+" : "−"}${Math.abs(rate).toFixed(1)}` });
  return h("span.trend", renderIcon(direction), direction === "steady" ? t("steady") : rateText);
}

/** A forecast is never certain, so 0% and 100% are never displayed. */
export const formatRisk = (risk) => (risk < 0.01 ? "<1%" : risk > 0.99 ? ">99%" : formatPercent(risk));
export const listAerators = (pond) => pond.actuators.filter((actuator) => actuator.kind === "aerator");

/** Marks `state` as unconfirmed until the gateway has confirmed the command of every actuator. */
export function formatSwitchState(state, actuators) {
  return actuators.every(({ confirmed }) => confirmed) ? state : t("switch.unconfirmed", { state });
}
