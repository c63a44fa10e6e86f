// The channels section: notification receivers and their escalation steps.

import { encodePath, getResource, sendRequest } from "../lib/api.js";
import { renderActions, renderButton, showToast } from "../lib/buttons.js";
import { showFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { omitNulls } from "../lib/fields.js";
import { LANGUAGES, t } from "../lib/i18n.js";
import { liveState, refreshState } from "../lib/polling.js";
import { formatTime } from "../lib/time.js";
import { renderBadge, renderHint, renderPanel, renderTable } from "../lib/widgets.js";
import { renderCopyable, showSecret } from "./secrets.js";
import { NAME_FIELD, renderAddButton, renderEditButton, renderRemoveButton } from "./widgets.js";

export const requiredRole = "operator";
export const fetchData = () => getResource("/channels");

export function renderSection({ channels }) {
  return renderPanel(
    t("section.channels"),
    renderAddButton(t("addChannel"), addChannel),
    renderHint(t("channelsIntro", { minutes: liveState.farm.escalate_minutes })),
    renderTable([t("name"), t("step"), t("status"), ""], channels.map(buildRow), t("warning.no_channel")),
  );
}

function renderStatus({ failing, last_error: error, last_sent_at: sentAt }) {
  if (failing) return [renderBadge("critical", t("failing")), renderHint(error)];
  if (!sentAt) return renderBadge("stale", t("untested"));
  return renderBadge("ok", t("deliveredAt", { time: formatTime(sentAt) }));
}

function buildRow(channel) {
  const { name, url, step } = channel;
  const path = encodePath`/channels/${name}`;
  const action = (changes) => sendRequest("PATCH", path, changes);
  const buttons = renderActions(
    renderTestButton(channel),
    renderEditButton(() => showFormDialog({ title: name, fields: buildFields(channel), action })),
    renderRemoveButton(name, path, t("removeChannel")),
  );
  return { key: name, cells: [[h("b", name), renderHint(url)], step, renderStatus(channel), buttons] };
}

export function renderTestButton({ name }) {
  return renderButton(t("sendTest"), async () => {
    const { delivered, error } = await sendRequest("POST", encodePath`/channels/${name}/test`);
    showToast(delivered ? t("testDelivered") : t("testFailed", { error }), delivered ? "ok" : "critical");
    await refreshState();
  });
}

function buildFields(channel) {
  const integer = { type: "number", min: 1, step: 1, required: Boolean(channel) };
  return [
    { ...NAME_FIELD, value: channel?.name, required: integer.required },
    { name: "step", value: channel?.step, hint: !channel && t("stepHint"), ...integer },
    { name: "language", value: channel?.language, options: [["", t("farmDefault")], ...LANGUAGES] },
    channel && { name: "per_minute", label: t("perMinute"), value: channel.per_minute, ...integer },
  ];
}

export function addChannel() {
  async function action(values) {
    const { channel, signing_key: key } = await sendRequest("POST", "/channels", omitNulls(values));
    if (/^https?:/.test(channel.url)) showSecret(channel.name, renderCopyable(t("signingKey"), key));
  }
  const urlField = { name: "url", label: t("address"), required: true, hint: t("channelExamples") };
  const fields = [urlField, ...buildFields()];
  showFormDialog({ title: t("addChannel"), fields, submitLabel: t("add"), action });
}
