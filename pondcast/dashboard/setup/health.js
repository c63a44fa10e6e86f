// The health section: each service's status, wrong device clocks, and rejected messages.

import { getResource, hasRole } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { liveState } from "../lib/polling.js";
import { DAY, HOUR, MINUTE, formatDuration, formatTime } from "../lib/time.js";
import { renderBadge, renderHint, renderPanel, renderPondLink, renderTable } from "../lib/widgets.js";

const MAX_EXCERPT_LENGTH = 300;

export const requiredRole = "viewer";
export const fetchData = async () => (hasRole("operator") ? getResource("/rejected") : {});

export function renderSection({ rejected }) {
  const services = Object.entries(liveState.health?.services ?? {}).map(renderService);
  const serviceList = services.length ? h("ul.services", services) : renderHint(t("noHealth"));
  const version = liveState.health && renderHint(t("version", { version: liveState.health.version }));
  const headings = [t("target.time"), t("gateway"), t("reason"), t("message")];
  const table = rejected && renderTable(headings, rejected.map(buildRejectedRow), t("noneRejected"));
  return [
    renderPanel(t("services"), version, serviceList),
    renderClocksPanel(liveState.ponds),
    table && renderPanel(t("rejected"), null, table),
  ];
}

function renderClocksPanel(ponds) {
  const buildRow = (pond, { name, clock_offset: offset }) => {
    const text = t(offset > 0 ? "clockSlow" : "clockFast", { duration: formatOffset(Math.abs(offset)) });
    return { cells: [renderPondLink(pond.name), name || "–", text] };
  };
  const rows = ponds.flatMap((pond) =>
    pond.probes.filter((probe) => probe.clock_offset).map((probe) => buildRow(pond, probe)),
  );
  if (!rows.length) return null;
  const table = renderTable([t("pond"), t("probe"), t("clockOffset")], rows);
  return renderPanel(t("wrongClocks"), null, renderHint(t("wrongClocksIntro")), table);
}

/** Keeps the minutes, which identify a time zone. */
function formatOffset(seconds) {
  if (seconds < HOUR || seconds >= 2 * DAY) return formatDuration(seconds);
  const minutes = Math.round(seconds / MINUTE);
  return `${t("hours", { count: Math.floor(minutes / 60) })} ${t("minutes", { count: minutes % 60 })}`;
}

function renderService([name, { ok, detail }]) {
  const badge = ok ? renderBadge("ok", t("healthy")) : renderBadge("critical", t("failing"));
  return h("li", { key: name }, h("div", h("b", t(`service.${name}`)), detail && renderHint(detail)), badge);
}

function buildRejectedRow({ received_at: time, gateway, outcome, topic, payload }) {
  const excerpt = payload.length > MAX_EXCERPT_LENGTH ? `${payload.slice(0, MAX_EXCERPT_LENGTH)}…` : payload;
  return { cells: [formatTime(time), gateway ?? "–", outcome, [renderHint(topic), h("code", excerpt)]] };
}
