// The actuators section: aerators, heaters, pumps and sirens.

import { encodePath, getResource, hasRole, sendRequest } from "../lib/api.js";
import { renderActions } from "../lib/buttons.js";
import { showFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { buildOptions } from "../lib/fields.js";
import { t } from "../lib/i18n.js";
import { liveState } from "../lib/polling.js";
import { renderHint, renderNotice, renderPanel, renderPondLink, renderTable } from "../lib/widgets.js";
import { renderSwitchButtons, renderSwitchSummary } from "../pond/actuator-controls.js";
import { NAME_FIELD, buildPondField, renderAddButton, renderRemoveButton } from "./widgets.js";

const KINDS = ["aerator", "heater", "pump", "siren"];

export const requiredRole = "viewer";
export const fetchData = () => getResource("/actuators");

export function renderSection({ actuators }) {
  const hint = hasRole("admin") ? h("a", { href: "#/setup/farm" }, t("controlIsOff")) : t("controlIsOff");
  const notice = !liveState.farm.control && renderNotice("stale", hint);
  const table = renderTable([t("name"), t("pond"), t("status"), ""], actuators.map(buildRow));
  return renderPanel(t("section.actuators"), renderAddButton(t("addActuator"), addActuator), notice, table);
}

function buildRow(actuator) {
  const { name, kind, gateway, pond } = actuator;
  const removeButton = renderRemoveButton(name, encodePath`/actuators/${name}`, t("removeActuator"));
  const buttons = renderActions(renderSwitchButtons(actuator), removeButton);
  const description = [h("b", name), renderHint(`${t(`actuator.${kind}`)} · ${gateway}`)];
  const cells = [description, pond ? renderPondLink(pond) : "–", renderSwitchSummary(actuator), buttons];
  return { key: name, cells };
}

async function addActuator() {
  const { gateways } = await getResource("/gateways");
  if (!gateways.length) throw new Error(t("gatewayRequired"));
  showFormDialog({
    title: t("addActuator"),
    fields: [
      { ...NAME_FIELD, hint: t("actuatorNameHint") },
      { name: "kind", label: t("actuatorKind"), options: buildOptions("actuator", KINDS) },
      { name: "gateway", options: gateways.map(({ name }) => [name, name]) },
      buildPondField({ hint: t("sirenHint") }),
      { name: "min_run_minutes", type: "number", min: 0, value: 30, required: true },
      { name: "min_rest_minutes", type: "number", min: 0, value: 5, required: true },
    ],
    submitLabel: t("add"),
    action: (actuator) => sendRequest("POST", "/actuators", actuator),
  });
}
