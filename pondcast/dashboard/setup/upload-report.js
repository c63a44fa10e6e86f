// The report of a file import, or of its dry run.

import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { QUANTITIES, getQuantityLabel, getQuantityName } from "../lib/quantities.js";
import { formatTime } from "../lib/time.js";
import { renderNotice, renderPanel, renderPondLink, renderProperties, renderTable } from "../lib/widgets.js";

export function renderImportReport(report, confirmButton) {
  const { file, stored, ponds, complete } = report;
  const outcome = stored && [
    renderNotice(complete ? "ok" : "warning", t("storedCounts", stored)),
    stored.differing > 0 && renderNotice("warning", t("differing", { count: stored.differing })),
  ];
  const summary = renderProperties([
    [t("readings"), report.readings.toLocaleString("en")],
    report.first && [t("period"), `${formatTime(report.first, "full")} – ${formatTime(report.last, "full")}`],
    [t("format"), file.format],
    file.zones.length > 0 && [t("farm.timezone"), file.zones.join(", ")],
    file.date_order && [t("dateOrder"), file.date_order],
  ]);
  const renderPond = (pond, index) => [index > 0 && ", ", stored ? renderPondLink(pond) : pond];
  const pondList = ponds.length > 0 && h("p", h("span.hint", `${t("nav.ponds")} `), ponds.map(renderPond));
  const oxygenNotice = !complete && renderUnusedOxygen(file.unused_oxygen_columns);
  const content = [outcome, summary, pondList, renderWarnings(report), renderPreview(report.preview)];
  const headings = [t("columnHeading"), t("target"), t("detail")];
  return [
    renderPanel(t(stored ? "imported" : "preview"), confirmButton, oxygenNotice, content),
    renderPanel(t("columns"), null, renderTable(headings, file.columns.map(buildColumnRow))),
  ];
}

function renderUnusedOxygen(headings) {
  return renderNotice("critical", t("unusedOxygen", { headings: headings.join(", "), heading: headings[0] }));
}

function renderWarnings({ file, flagged, conflicts, complete }) {
  return [
    ...file.left_rows.map((summary) => t("skippedRows", summary)),
    ...file.left_values.map((summary) => t("skippedValues", summary)),
    ...Object.entries(flagged).map(([name, count]) => t("flagged", { name: getQuantityName(name), count })),
    ...(conflicts ? [t("conflicts", { count: conflicts })] : []),
    // An incomplete import's first note is the command line's version of `unusedOxygen`.
    ...file.notes.slice(complete ? 0 : 1),
  ].map((text) => renderNotice("warning", text));
}

function renderPreview(preview) {
  const quantities = QUANTITIES.filter((quantity) => preview.some(({ values }) => quantity in values));
  const rows = preview.map(({ pond, time, values }) => ({
    cells: [pond ?? t("weather"), formatTime(time, "full"), ...quantities.map((name) => values[name] ?? "–")],
  }));
  return renderTable([t("pond"), t("target.time"), ...quantities.map(getQuantityLabel)], rows);
}

function buildColumnRow({ heading, taken_as: target, detail }) {
  const labels = { pond: t("pond"), probe: t("probe"), time: t("target.time") };
  const label = QUANTITIES.includes(target) ? getQuantityLabel(target) : (labels[target] ?? target);
  return { cells: [h("code", heading), label ?? t("columnSkipped"), detail] };
}
