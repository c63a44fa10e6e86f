// The gateways section: gateways, their credentials and their devices.

import { encodePath, getResource, sendRequest } from "../lib/api.js";
import { renderActions } from "../lib/buttons.js";
import { showFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { formatAge } from "../lib/time.js";
import { renderHint, renderPanel, renderTable } from "../lib/widgets.js";
import { renderDevicesPanel } from "./devices.js";
import { renderCopyable, renderRotateButton, showSecret, toAbsoluteUrl } from "./secrets.js";
import { NAME_FIELD, renderAddButton, renderRemoveButton } from "./widgets.js";

const EXAMPLE_PAYLOAD = '{"pond": "1", "do": 6.5, "water_temp": 28}';

export const requiredRole = "operator";

export async function fetchData() {
  return Object.assign(...(await Promise.all([getResource("/gateways"), getResource("/devices")])));
}

export function renderSection({ gateways, devices }) {
  const table = renderTable([t("name"), t("lastMessage"), ""], gateways.map(buildRow), t("stepHelp.gateway"));
  const addButton = renderAddButton(t("addGateway"), addGateway);
  return [renderPanel(t("section.gateways"), addButton, table), renderDevicesPanel(devices, gateways)];
}

function buildRow({ name, last_message: message }) {
  const path = encodePath`/gateways/${name}`;
  const lastMessage = message
    ? [`${formatAge(message.received_at)} · `, h("code", message.topic), renderHint(message.outcome)]
    : t("noMessage");
  const removeButton = renderRemoveButton(name, path, t("removeGateway"));
  const buttons = renderActions(renderRotateButton(name, path, showCredentials), removeButton);
  return { key: name, cells: [h("b", name), lastMessage, buttons] };
}

export function addGateway() {
  const fields = [{ ...NAME_FIELD, hint: t("gatewayNameHint") }];
  const action = async (gateway) => showCredentials(await sendRequest("POST", "/gateways", gateway));
  showFormDialog({ title: t("addGateway"), fields, submitLabel: t("add"), successMessage: null, action });
}

function showCredentials({ name, secret }) {
  const url = toAbsoluteUrl("api/v1/ingest");
  showSecret(
    name,
    renderCopyable(t("secret"), secret),
    renderCopyable(t("mqttHelp", { name }), `pondcast/${name}/readings`),
    renderCopyable(t("httpHelp"), `curl ${url} -H 'Authorization: Bearer ${secret}' -d '${EXAMPLE_PAYLOAD}'`),
  );
}
