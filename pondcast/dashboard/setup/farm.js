// The farm section: settings, the heartbeat, and each pond's thresholds.

import { encodePath, sendRequest } from "../lib/api.js";
import { renderActions } from "../lib/buttons.js";
import { showFormDialog } from "../lib/dialogs.js";
import { LANGUAGES, t } from "../lib/i18n.js";
import { liveState } from "../lib/polling.js";
import {
  renderHint,
  renderNotice,
  renderPanel,
  renderPondLink,
  renderProperties,
  renderTable,
} from "../lib/widgets.js";
import { editPond, editThresholds, listSpeciesOptions } from "../pond/forms.js";
import { confirmRemoval, renderEditButton } from "./widgets.js";

export const requiredRole = "viewer";
export const fetchData = async () => liveState;
const updateFarm = (changes) => sendRequest("PATCH", "", changes);

export function renderSection({ farm, ponds }) {
  const settings = renderProperties(buildFields().map((field) => [field.label, formatSetting(field)]));
  const headings = [t("pond"), t("species"), t("oxygenThresholds"), ""];
  return [
    renderPanel(farm.name, renderEditButton(editFarm), settings),
    renderHeartbeatPanel(farm),
    renderPanel(t("nav.ponds"), null, renderTable(headings, ponds.map(buildPondRow), t("noPonds"))),
  ];
}

function buildFields() {
  const number = { type: "number", required: true };
  const specs = Object.entries({
    species: { options: listSpeciesOptions() },
    timezone: { required: true, suggestions: Intl.supportedValuesOf?.("timeZone") },
    latitude: { ...number, min: -90, max: 90 },
    longitude: { ...number, min: -180, max: 180 },
    altitude: number,
    language: { options: LANGUAGES },
    outlook_at: { type: "time", hint: t("outlookHint"), blankText: t("switch.off") },
    escalate_minutes: { ...number, max: 60 },
    silent_minutes: { type: "number", hint: t("silentHint"), blankText: t("automatic") },
    control: { type: "checkbox" },
  });
  const farm = { ...liveState.farm, outlook_at: liveState.farm.outlook_at?.padStart(5, "0") };
  return specs.map(([name, spec]) => ({ name, label: t(`farm.${name}`), value: farm[name], ...spec }));
}

function formatSetting({ value, options, type, blankText }) {
  if (type === "checkbox") return t(value ? "switch.on" : "switch.off");
  return options?.find(([code]) => code === value)?.[1] ?? value ?? blankText;
}

function editFarm() {
  const fields = buildFields().map(({ blankText, ...field }) => field);
  showFormDialog({ title: liveState.farm.name, fields, action: updateFarm });
}

function renderHeartbeatPanel({ heartbeat_url: url, warnings }) {
  const removeHeartbeat = () =>
    confirmRemoval(t("heartbeat"), t("warning.no_heartbeat"), () => updateFarm({ heartbeat_url: null }));
  return renderPanel(
    t("heartbeat"),
    [renderHeartbeatButton(), url && renderEditButton(removeHeartbeat, t("remove"))],
    renderHint(t("stepHelp.heartbeat")),
    url ? renderNotice("ok", t("heartbeatTo", { url })) : renderNotice("warning", t("warning.no_heartbeat")),
    warnings.heartbeat_failing && renderNotice("critical", warnings.heartbeat_failing),
  );
}

export function renderHeartbeatButton() {
  const field = { name: "heartbeat_url", label: t("address"), type: "url", required: true };
  const fields = [{ ...field, placeholder: "https://" }];
  const form = { title: t("heartbeat"), intro: t("stepHelp.heartbeat"), fields, action: updateFarm };
  return renderEditButton(() => showFormDialog(form), t("setHeartbeat"));
}

function buildPondRow(pond) {
  const thresholds = `${pond.thresholds.do_warning} / ${pond.thresholds.do_critical} mg/L`;
  const buttons = renderActions(
    renderEditButton(() => editThresholds(pond), t("thresholds")),
    renderEditButton(() => editPond(pond), t("settings")),
    renderEditButton(() => removePond(pond), t("remove")),
  );
  const cells = [renderPondLink(pond.name), t(`species.${pond.species}`), thresholds, buttons];
  return { key: pond.name, cells };
}

function removePond({ name }) {
  function action({ confirm }) {
    if (confirm !== name) throw new Error(t("nameMismatch"));
    return sendRequest("DELETE", encodePath`/ponds/${name}`, undefined, { confirm });
  }
  const fields = [{ name: "confirm", label: t("typeName"), required: true }];
  confirmRemoval(name, t("removePond"), action, { fields, successMessage: t("removed") });
}
