// The alerts view: open alerts, shelved ponds and cleared alerts.

import { getResource } from "../lib/api.js";
import { renderButton } from "../lib/buttons.js";
import { h, patchDom } from "../lib/dom.js";
import { getLanguage, t } from "../lib/i18n.js";
import { createLoader } from "../lib/loader.js";
import { liveState } from "../lib/polling.js";
import { formatTime } from "../lib/time.js";
import { renderHint, renderPanel, renderPondLink, renderTable } from "../lib/widgets.js";
import { renderAlertList, renderOpenAlerts, renderShelveButton } from "./alert-list.js";

const PAGE_SIZE = 25;

/** A non-empty `pondName` restricts the view to that pond. */
export function mount(element, pondName) {
  const isSelected = (name) => !pondName || name === pondName;
  const query = { state: "cleared", pond: pondName, limit: PAGE_SIZE, language: getLanguage() };
  const loader = createLoader(() => getResource("/alerts", query), drawView);
  const renderClearedAlerts = ({ alerts, next }) => [
    alerts.length ? renderAlertList(alerts) : renderHint(t("emptyList")),
    next && renderButton(t("showOlder"), loadNextPage),
  ];

  async function loadNextPage() {
    const { alerts } = loader.data;
    const page = await getResource("/alerts", { ...query, before: alerts.at(-1).id });
    loader.data = { alerts: [...alerts, ...page.alerts], next: page.next };
    drawView();
  }

  function drawView() {
    patchDom(
      element,
      h("h1", pondName ? t("pondAlertsTitle", { pond: pondName }) : t("nav.alerts")),
      renderOpenAlerts(liveState.alerts.filter((alert) => isSelected(alert.pond))),
      renderShelvedPonds(liveState.ponds.filter((pond) => pond.shelved_until && isSelected(pond.name))),
      renderPanel(t("clearedAlerts"), null, loader.render(renderClearedAlerts)),
    );
  }

  function update() {
    loader.update(liveState.alerts.map((alert) => alert.id));
    drawView();
  }

  element.classList.add("narrow");
  return { update, destroy: loader.cancel };
}

function renderShelvedPonds(ponds) {
  const rows = ponds.map((pond) => ({
    key: pond.name,
    cells: [renderPondLink(pond.name), formatTime(pond.shelved_until), renderShelveButton(pond)],
  }));
  const table = renderTable([t("pond"), t("until"), ""], rows);
  return rows.length > 0 && renderPanel(t("state.shelved"), null, table);
}
