// The dialogs that modify a pond.

import { encodePath, sendRequest } from "../lib/api.js";
import { showFormDialog } from "../lib/dialogs.js";
import { buildOptions, omitNulls } from "../lib/fields.js";
import { addMessages, t } from "../lib/i18n.js";
import { liveState } from "../lib/polling.js";
import { POND_QUANTITIES, getQuantityLabel, parseThresholds } from "../lib/quantities.js";
import pondMessages from "../locales/pond.js";

addMessages(pondMessages);

const SPECIES = ["shrimp", "crab", "carp", "catfish", "tilapia"];
const LAB_QUANTITIES = POND_QUANTITIES.filter((name) => !["do_pct", "nh3", "aerators"].includes(name));

export const listSpeciesOptions = () => buildOptions("species", SPECIES);
const updatePond = (pond, changes) => sendRequest("PATCH", encodePath`/ponds/${pond.name}`, changes);
const buildQuantityField = (name) => ({ name, label: getQuantityLabel(name), type: "number" });

export function editThresholds(pond) {
  const groups = new Map();
  const limits = parseThresholds(pond.thresholds);
  // Each row has the warning threshold on the left, and the critical threshold on the right.
  const getSortKey = (limit) =>
    limits.findIndex((other) => other.quantity === limit.quantity && other.side === limit.side) +
    (limit.severity === "critical");
  const sortedLimits = [...limits].sort((a, b) => getSortKey(a) - getSortKey(b));
  for (const { name, value, quantity, side, severity } of sortedLimits) {
    const initialValue = pond.overridden.includes(name) ? { value } : { placeholder: String(value) };
    const field = { name, label: t(`threshold.${side}_${severity}`), type: "number", ...initialValue };
    groups.set(quantity, [...(groups.get(quantity) ?? []), field]);
  }
  showFormDialog({
    title: t("thresholdsTitle", { pond: pond.name }),
    intro: t("thresholdsIntro", { species: t(`species.${pond.species}`) }),
    fields: [...groups].map(([quantity, fields]) => ({ group: getQuantityLabel(quantity), fields })),
    action: (thresholds) => updatePond(pond, { thresholds }),
  });
}

export function editPond(pond) {
  const speciesOverride = pond.species === liveState.farm.species ? "" : pond.species;
  showFormDialog({
    title: t("settingsTitle", { pond: pond.name }),
    fields: [
      { name: "species", value: speciesOverride, options: [["", t("farmDefault")], ...listSpeciesOptions()] },
      { ...buildQuantityField("salinity"), value: pond.salinity, min: 0, required: true },
      { name: "probe_compensates", label: t("compensates"), type: "checkbox", value: pond.probe_compensates },
      { name: "empty", label: t("isEmpty"), type: "checkbox", value: pond.empty },
    ],
    action: (changes) => updatePond(pond, changes),
  });
}

export function addSample(pond) {
  const hint = t("sampleTimeHint", { zone: liveState.farm.timezone });
  showFormDialog({
    title: t("sampleTitle", { pond: pond.name }),
    fields: [
      { name: "time", label: t("sampleTime"), type: "datetime-local", hint },
      { group: t("sampleValues"), fields: LAB_QUANTITIES.map(buildQuantityField) },
    ],
    action: (values) => sendRequest("POST", encodePath`/ponds/${pond.name}/samples`, omitNulls(values)),
  });
}

export function retireProbe(pond, probe) {
  const action = () => sendRequest("POST", encodePath`/ponds/${pond.name}/retire-probe`, { probe });
  const title = t("retire");
  showFormDialog({ title, intro: t("retireIntro"), submitLabel: title, danger: true, action });
}
