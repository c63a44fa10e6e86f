// The setup checklist. Each step's completion is derived from the farm's state.

import { getResource } from "../lib/api.js";
import { renderActions } from "../lib/buttons.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { renderIcon } from "../lib/icons.js";
import { liveState } from "../lib/polling.js";
import { formatTime } from "../lib/time.js";
import { renderHint, renderNotice, renderPanel, renderPondLink } from "../lib/widgets.js";
import { formatMonitoringGap } from "../views/pond-status.js";
import { addChannel, renderTestButton } from "./channels.js";
import { renderHeartbeatButton } from "./farm.js";
import { addGateway } from "./gateways.js";
import { renderAddButton } from "./widgets.js";

// The health parts that a reading passes through on its way to a channel.
const ALARM_PATH_PARTS = ["broker", "ingest", "alert", "delivery"];

const renderLink = (section, text) => h("a.button", { href: `#/setup/${section}` }, text);

export const requiredRole = "operator";

export async function fetchData() {
  const requests = ["/gateways", "/channels", "/devices"].map((path) => getResource(path));
  return Object.assign(...(await Promise.all(requests)));
}

export function renderSection(data) {
  const steps = listSteps(data);
  const doneCount = steps.filter((step) => step.isDone).length;
  const isComplete = doneCount === steps.length && !liveState.isOffline;
  return renderPanel(
    t("guideTitle"),
    h("span.hint", t("stepsDone", { done: doneCount, total: steps.length })),
    isComplete && renderNotice("ok", h("a", { href: "#/" }, t("guideDone"))),
    h("ol.steps", steps.map(renderStep)),
  );
}

function renderStep({ name, isDone, body }, index) {
  const marker = isDone ? [renderIcon("ok"), h("span.visually-hidden", t("stepDone"))] : index + 1;
  const content = [h("h3", t(`step.${name}`)), !isDone && [renderHint(t(`stepHelp.${name}`)), body]];
  return h(isDone ? "li.done" : "li", { key: name }, h("span.number", marker), h("div.stack", content));
}

function listSteps({ gateways, channels, devices }) {
  const [hasGateway, hasChannel] = [gateways.length > 0, channels.length > 0];
  const untested = channels.filter((channel) => channel.failing || !channel.last_sent_at);
  const heartbeatError = liveState.farm.warnings.heartbeat_failing;
  const heartbeatNotice = heartbeatError && renderNotice("critical", heartbeatError);
  const heartbeatBody = [heartbeatNotice, renderActions(renderHeartbeatButton())];
  const serviceFaults = listServiceFaults(liveState);
  const unmonitored = liveState.ponds.filter((pond) => pond.unmonitored);
  // The service step reports a missing alert service once, instead of once per pond.
  const gapNotices = unmonitored.filter((pond) => pond.unmonitored !== "no_alert_service").map(renderGap);
  return [
    {
      name: "gateway",
      isDone: hasGateway,
      body: renderActions(renderAddButton(t("addGateway"), addGateway)),
    },
    { name: "reading", isDone: liveState.ponds.length > 0, body: renderReadingStep(gateways, devices) },
    {
      name: "service",
      isDone: !serviceFaults.length,
      body: serviceFaults.map((text) => renderNotice("critical", text)),
    },
    {
      name: "monitoring",
      isDone: liveState.ponds.length > 0 && !unmonitored.length,
      body: [gapNotices, gapNotices.length > 0 && renderActions(renderMappingLink(devices))],
    },
    {
      name: "channel",
      isDone: hasChannel,
      body: renderActions(renderAddButton(t("addChannel"), addChannel)),
    },
    { name: "test", isDone: hasChannel && !untested.length, body: untested.map(renderChannelTest) },
    { name: "heartbeat", isDone: liveState.farm.heartbeat_url && !heartbeatError, body: heartbeatBody },
  ];
}

function listServiceFaults({ farm, health }) {
  const failingParts = ALARM_PATH_PARTS.filter((part) => health?.services[part]?.ok === false);
  const services = failingParts.map((part) => t(`service.${part}`)).join(", ");
  return [
    farm.warnings.no_alert_service && t("warning.no_alert_service"),
    services && t("unhealthyServices", { services }),
  ].filter(Boolean);
}

function renderMappingLink(devices) {
  const needsMapping = (device) => device.waiting > 0 || Object.keys(device.unknown_fields).length > 0;
  return devices.some(needsMapping) && renderLink("gateways", t("mapDevices"));
}

function renderGap(pond) {
  return renderNotice("critical", [renderPondLink(pond.name), ` · ${formatMonitoringGap(pond)}`]);
}

function renderReadingStep(gateways, devices) {
  const renderLastMessage = ({ name, last_message: { received_at: time, outcome } }) =>
    renderNotice("warning", t("lastMessageOutcome", { name, time: formatTime(time), outcome }));
  const messages = gateways.filter((gateway) => gateway.last_message).map(renderLastMessage);
  return [
    messages.length ? messages : gateways.length > 0 && renderNotice("stale", t("waitingForReading")),
    renderActions(renderMappingLink(devices), renderLink("upload", t("uploadInstead"))),
  ];
}

function renderChannelTest(channel) {
  const error = channel.failing && renderNotice("critical", channel.last_error);
  return [renderActions(h("b", channel.name), renderTestButton(channel)), error];
}
