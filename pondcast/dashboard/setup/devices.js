// Device mappings: a device's pond, and the quantity of each payload field.

import { encodePath, sendRequest } from "../lib/api.js";
import { renderActions } from "../lib/buttons.js";
import { showFormDialog } from "../lib/dialogs.js";
import { t } from "../lib/i18n.js";
import { QUANTITIES, getQuantityLabel, getQuantityName } from "../lib/quantities.js";
import { formatPondName, renderBadge, renderHint, renderNotice, renderPanel, renderTable } from "../lib/widgets.js";
import { NAME_FIELD, buildPondField, renderEditButton, renderRemoveButton } from "./widgets.js";

// Blank rows are for fields that no pending report contains.
const BLANK_ROWS = [{}, {}];
const ROW_CONTROLS = ["field", "target", "unit", "offset"];

const getDevicePath = ({ gateway, name }) => encodePath`/gateways/${gateway}/devices/${name}`;
const getTargetName = (name) => (QUANTITIES.includes(name) ? getQuantityName(name) : t(`target.${name}`));

export function renderDevicesPanel(devices, gateways) {
  const addButton = renderEditButton(() => editMapping(null, gateways), t("addDevice"));
  const table = renderTable([t("device"), t("gateway"), t("mapping"), ""], devices.map(buildRow));
  return renderPanel(t("devices"), gateways.length > 0 && addButton, renderHint(t("devicesIntro")), table);
}

function buildRow(device) {
  const fields = Object.entries(device.fields).map(([name, target]) => `${name} → ${getTargetName(target)}`);
  const location = device.pond === null ? t("weatherStation") : formatPondName(device.pond);
  const unknownFields = Object.keys(device.unknown_fields).join(", ");
  const mapping = [
    device.mapped && [[location, device.probe].filter(Boolean).join(" · "), renderHint(fields.join(", "))],
    device.waiting > 0 && renderBadge("warning", t("pendingReports", { count: device.waiting })),
    unknownFields && renderNotice("warning", t("unknownFields", { fields: unknownFields })),
  ];
  const buttons = renderActions(
    renderEditButton(() => editMapping(device), t(device.mapped ? "edit" : "map")),
    renderRemoveButton(device.name, getDevicePath(device), t("removeDevice")),
  );
  return { key: getDevicePath(device), cells: [device.name, device.gateway, mapping, buttons] };
}

/** Lists the mapped fields, pending and unknown fields, and quantities that have only a unit or an offset. */
function listFieldRows(device) {
  const { name, fields = {}, units = {}, offsets = {}, last_waiting: pendingReport } = device;
  const reportEntries = Object.entries({ ...device.unknown_fields, ...JSON.parse(pendingReport ?? "{}") });
  const report = Object.fromEntries(reportEntries.filter(([, value]) => value !== name));
  const toRow = (field) => ({ field, target: fields[field], sample: report[field] });
  const isUnmapped = (target) => !Object.values(fields).includes(target);
  const adjustedTargets = Object.keys({ ...units, ...offsets }).filter(isUnmapped);
  const fieldRows = Object.keys({ ...fields, ...report }).map(toRow);
  const rows = [...fieldRows, ...adjustedTargets.map((target) => ({ target })), ...BLANK_ROWS];
  return rows.map((row) => ({ ...row, unit: units[row.target], offset: offsets[row.target] }));
}

function buildFieldGroup({ field, target, unit, offset, sample }, index) {
  const options = [
    ...["", "ignore", "time"].map((code) => [code, t(`target.${code || "auto"}`)]),
    ...QUANTITIES.map((quantity) => [quantity, getQuantityLabel(quantity)]),
  ];
  const fields = [
    { name: `field${index}`, label: t("field"), value: field },
    { name: `target${index}`, label: t("target"), value: target, options },
    { name: `unit${index}`, label: t("sourceUnit"), value: unit },
    { name: `offset${index}`, label: t("offset"), value: offset, type: "number" },
  ];
  if (sample === undefined) return { group: field ?? t("anotherField"), fields };
  return { group: `${field} = ${JSON.stringify(sample).slice(0, 40)}`, fields };
}

function buildMapping(values, rowCount) {
  if (!values.station && !values.pond) throw new Error(t("pondOrStation"));
  const [fields, units, offsets] = [{}, {}, {}];
  for (let index = 0; index < rowCount; index++) {
    const [field, target, unit, offset] = ROW_CONTROLS.map((name) => values[name + index]);
    if ((unit || offset) && !QUANTITIES.includes(target)) throw new Error(t("unitNeedsQuantity"));
    if (field && target) fields[field] = target;
    if (unit) units[target] = unit;
    if (offset) offsets[target] = offset;
  }
  return { pond: values.station ? null : values.pond, probe: values.probe ?? "", fields, units, offsets };
}

/** Unlike PUT, POST never replaces a stored mapping. */
async function createDevice({ gateway, name }, mapping) {
  try {
    await sendRequest("POST", encodePath`/gateways/${gateway}/devices`, { name, ...mapping });
  } catch (error) {
    throw error.status === 409 ? new Error(t("deviceExists", { gateway, name })) : error;
  }
}

function editMapping(device, gateways) {
  const rows = listFieldRows(device ?? {});
  const isStation = device?.mapped && device.pond === null;
  const fields = [
    !device && NAME_FIELD,
    !device && { name: "gateway", options: gateways.map(({ name }) => [name, name]) },
    buildPondField({ value: device?.pond }),
    { name: "probe", value: device?.probe, hint: t("probeHint") },
    { name: "station", label: t("weatherStation"), type: "checkbox", value: isStation },
    ...rows.map(buildFieldGroup),
  ];
  function action(values) {
    const mapping = buildMapping(values, rows.length);
    return device ? sendRequest("PUT", getDevicePath(device), mapping) : createDevice(values, mapping);
  }
  showFormDialog({ title: device?.name ?? t("addDevice"), fields, action });
}
