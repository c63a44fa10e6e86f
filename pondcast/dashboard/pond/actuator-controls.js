// An actuator's state, and the buttons for a manual override.

import { encodePath, hasRole, sendRequest } from "../lib/api.js";
import { renderButton } from "../lib/buttons.js";
import { showFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { getLanguage, t } from "../lib/i18n.js";
import { liveState, refreshState } from "../lib/polling.js";
import { formatTime } from "../lib/time.js";
import { buildDurationField } from "../views/alert-list.js";
import { formatSwitchState } from "../views/pond-status.js";

const isControlled = (actuator) => liveState.farm.control || actuator.kind === "siren";

export function renderSwitchSummary(actuator) {
  const { manual_until: until, reason, reported } = actuator;
  const state = t(reported === null ? "switch.unknown" : reported ? "switch.on" : "switch.off");
  const defaultMode = t(isControlled(actuator) ? "automatic" : "controlOff");
  const mode = until ? t("manualUntil", { time: formatTime(until) }) : defaultMode;
  // The server does not translate `reason`.
  const reasonText = !until && reason && getLanguage() === "en" && `: ${reason}`;
  return [h("b", formatSwitchState(state, [actuator])), ` · ${mode}`, reasonText];
}

export function renderSwitchButtons(actuator) {
  if (!hasRole("operator") || !isControlled(actuator)) return [];
  const sendCommand = (body) => sendRequest("POST", encodePath`/actuators/${actuator.name}/switch`, body);
  const clearOverride = () => sendCommand({ on: null }).then(refreshState);
  function renderOverrideButton(on) {
    const label = t(on ? "switchOn" : "switchOff");
    const form = {
      title: `${label}: ${actuator.name}`,
      intro: t(on ? "switchOnIntro" : "switchOffIntro"),
      fields: [buildDurationField()],
      submitLabel: label,
      successMessage: t("commandSent"),
      danger: !on,
      action: ({ minutes }) => sendCommand({ on, minutes: Number(minutes) }),
    };
    return renderButton(label, () => showFormDialog(form));
  }
  const resumeButton = actuator.manual_until && renderButton(t("resumeAutomatic"), clearOverride);
  return [renderOverrideButton(true), renderOverrideButton(false), resumeButton];
}
