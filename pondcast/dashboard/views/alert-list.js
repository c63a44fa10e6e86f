// The alert list and its actions: acknowledge, shelve the pond, show the history.

import { encodePath, getResource, hasRole, sendRequest } from "../lib/api.js";
import { renderActions, renderButton, renderPrimaryButton, showToast } from "../lib/buttons.js";
import { showDialog, showFormDialog } from "../lib/dialogs.js";
import { h, patchDom } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { findPond, isSuppressed, isUnacknowledged, liveState, refreshState } from "../lib/polling.js";
import { MINUTE, formatAge, formatDuration, formatTime, getNow, toSeconds } from "../lib/time.js";
import { renderBadge, renderHint, renderNotice, renderPanel, renderPondLink } from "../lib/widgets.js";

const DURATIONS_MINUTES = [30, 60, 120, 240, 480, 720, 1440];

/** The order ignores acknowledgement, so that a double tap cannot hit another alert. */
export function sortByUrgency(alerts) {
  const getRank = (alert) => Number(alert.level === "critical");
  return [...alerts].sort((a, b) => getRank(b) - getRank(a) || b.id - a.id);
}

/** `isPondView` omits the pond's link and shelving button, which that view has in its heading. */
export function renderAlertList(alerts, isPondView) {
  const items = alerts.map((alert) => renderAlert(alert, !isPondView && findPond(alert.pond)));
  return h("ul.alerts", items);
}

/** Warnings can be acknowledged in bulk, and critical alerts only individually. */
export function renderOpenAlerts(alerts) {
  const warnings = alerts.filter((alert) => isUnacknowledged(alert) && alert.level === "warning");
  const label = t("acknowledgeWarnings", { count: warnings.length });
  const content = alerts.length ? renderAlertList(sortByUrgency(alerts)) : renderHint(t("noOpenAlerts"));
  return renderPanel(t("openAlerts"), warnings.length > 1 && renderAckButton(warnings, label), content);
}

export function renderAckButton(alerts, label = t("acknowledge")) {
  async function acknowledgeAlerts() {
    await Promise.all(alerts.map((alert) => sendRequest("POST", `/alerts/${alert.id}/acknowledge`)));
    showToast(t("acknowledgedToast"));
    await refreshState();
  }
  return hasRole("operator") && renderPrimaryButton(label, acknowledgeAlerts);
}

export function buildDurationField() {
  const options = DURATIONS_MINUTES.map((minutes) => [minutes, formatDuration(minutes * MINUTE)]);
  return { name: "minutes", label: t("duration"), value: 60, options };
}

export function renderShelveButton(pond) {
  if (!pond || !hasRole("operator")) return null;
  const shelvePond = (minutes) => sendRequest("POST", encodePath`/ponds/${pond.name}/shelve`, { minutes });
  const isControlled = liveState.farm.control && pond.actuators.some(({ kind }) => kind !== "pump");
  function endShelving() {
    if (!isControlled) return shelvePond(0).then(refreshState);
    const intro = renderNotice("warning", t("unshelveWarning"));
    showFormDialog({ title: t("unshelve"), intro, submitLabel: t("unshelve"), action: () => shelvePond(0) });
  }
  function startShelving() {
    const warning = h("div", { role: "status" });
    const showWarning = (minutes) => isControlled && patchDom(warning, renderStartWarning(pond, minutes));
    const field = { ...buildDurationField(), onchange: ({ target }) => showWarning(Number(target.value)) };
    showWarning(field.value);
    showFormDialog({
      title: t("shelveTitle", { pond: pond.name }),
      intro: [warning, renderHint(t("shelveIntro"))],
      fields: [field],
      submitLabel: t("shelve"),
      action: ({ minutes }) => shelvePond(Number(minutes)),
    });
  }
  if (pond.shelved_until) return renderButton(t("unshelve"), endShelving);
  return renderButton(t("shelve"), startShelving);
}

/** States the earliest time at which a rule can start an actuator, if `pond` is shelved now for `minutes`. */
function renderStartWarning(pond, minutes) {
  const lockoutMinutes = liveState.farm.shelving_lockout_minutes;
  const startsAerators = minutes > lockoutMinutes && pond.actuators.some(({ kind }) => kind === "aerator");
  const time = formatTime(getNow() + (startsAerators ? lockoutMinutes : minutes) * MINUTE);
  return renderNotice("warning", t(startsAerators ? "aeratorsStartAt" : "actuatorsLockedUntil", { time }));
}

function renderAlert(alert, pond) {
  const { raised_at: raisedAt, cleared_at: clearedAt, acknowledged_at: acknowledgedAt } = alert;
  const duration = clearedAt && formatDuration(toSeconds(clearedAt) - toSeconds(raisedAt));
  const details = [
    t("raised", { time: formatTime(raisedAt) }),
    clearedAt ? t("alertDuration", { duration }) : formatAge(raisedAt),
    acknowledgedAt && t("acknowledgedBy", { user: alert.acknowledged_by, time: formatTime(acknowledgedAt) }),
  ].filter(Boolean);
  const title = h(
    "p.alert-title",
    renderBadge(clearedAt ? alert.severity : alert.level),
    h("b", t(`kind.${alert.kind}`)),
    pond && renderPondLink(pond.name),
    clearedAt ? renderBadge("ok", t("event.cleared")) : isSuppressed(alert) && renderBadge("shelved"),
  );
  const body = h("div.alert-body", title, h("p", alert.text), renderHint(details.join(" · ")));
  const buttons = renderActions(
    isUnacknowledged(alert) && renderAckButton([alert]),
    !clearedAt && renderShelveButton(pond),
    renderButton(t("history"), () => showHistory(alert)),
  );
  return h(`li.alert.${clearedAt ? "cleared" : alert.level}`, { key: alert.id }, body, buttons);
}

async function showHistory(alert) {
  const { history } = await getResource(`/alerts/${alert.id}/history`);
  function renderEntry({ time, event, who: user, detail }) {
    const parts = [user, ["warning", "critical"].includes(detail) ? t(`state.${detail}`) : detail];
    const text = h("span", h("b", t(`event.${event}`)), " ", parts.filter(Boolean).join(": "));
    return h("li", h("time", formatTime(time, "recent")), text);
  }
  showDialog(t(`kind.${alert.kind}`), h("p", alert.text), h("ol.timeline", history.map(renderEntry)));
}
