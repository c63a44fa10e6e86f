// The pond view's tables: forecast scores, thresholds and probes.

import { hasRole } from "../lib/api.js";
import { renderButton } from "../lib/buttons.js";
import { t } from "../lib/i18n.js";
import { formatPercent, formatValue, getQuantityLabel, parseThresholds } from "../lib/quantities.js";
import { formatAge, formatTime } from "../lib/time.js";
import { renderPanel, renderTable } from "../lib/widgets.js";
import { editPond, editThresholds, retireProbe } from "./forms.js";

// The probe under which the server stores its count of running aerators.
const CONTROL_PROBE = "control";
const SKILL_HEADING_KEYS = ["quantity", "model", "meanError", "baselineError", "withinBand", "forecastCount"];

export function renderSkillPanel(loader) {
  function buildRow({ metric, model, mae, yesterday_mae: baselineMae, cover_80: coverage, forecasts }) {
    const errors = [mae, baselineMae].map((error) => (error === null ? "–" : formatValue(metric, error, 1)));
    const cells = [getQuantityLabel(metric), model, ...errors, formatPercent(coverage), forecasts];
    return { key: `${metric} ${model}`, cells };
  }
  const headings = SKILL_HEADING_KEYS.map((key) => t(key));
  const table = loader.render(({ skill }) => renderTable(headings, skill.map(buildRow), t("noSkill")));
  return renderPanel(t("skill"), null, table);
}

export function renderThresholdsPanel(pond) {
  const limits = parseThresholds(pond.thresholds);
  function formatLimits(quantity, severity) {
    const matches = limits.filter((limit) => limit.quantity === quantity && limit.severity === severity);
    return matches.map(({ side, value }) => t(`side.${side}`, { value })).join(" · ") || "–";
  }
  const rows = [...new Set(limits.map(({ quantity }) => quantity))].map((key) => ({
    key,
    cells: [getQuantityLabel(key), formatLimits(key, "warning"), formatLimits(key, "critical")],
  }));
  const buttons = hasRole("admin") && [
    renderButton(t("editThresholds"), () => editThresholds(pond)),
    renderButton(t("settings"), () => editPond(pond)),
  ];
  const headings = [t("quantity"), t("state.warning"), t("state.critical")];
  return renderPanel(t("thresholds"), buttons, renderTable(headings, rows));
}

export function renderProbesPanel(pond) {
  function buildRow({ name, last_time: time }) {
    const label = name === "lab" ? t("labSample") : name || t("mainProbe");
    const canRetire = hasRole("operator") && name !== "lab";
    const retireButton = canRetire && renderButton(t("retire"), () => retireProbe(pond, name));
    return { key: name, cells: [label, `${formatTime(time)} · ${formatAge(time)}`, retireButton] };
  }
  const rows = pond.probes.filter(({ name }) => name !== CONTROL_PROBE).map(buildRow);
  return renderPanel(t("probes"), null, renderTable([t("probe"), t("lastReading"), ""], rows));
}
