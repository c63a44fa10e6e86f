// The pond view: status, charts, forecast scores, thresholds and probes.

import { encodePath, getResource, hasRole } from "../lib/api.js";
import { renderActions, renderButton } from "../lib/buttons.js";
import { h, patchDom } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { renderIcon } from "../lib/icons.js";
import { createLoader } from "../lib/loader.js";
import { findPond } from "../lib/polling.js";
import { POND_QUANTITIES, formatValue, formatWithUnit, getQuantityName } from "../lib/quantities.js";
import { formatTime } from "../lib/time.js";
import { formatPondName, renderBadge, renderHint, renderNotice, renderProperties } from "../lib/widgets.js";
import { renderAlertList, renderShelveButton } from "../views/alert-list.js";
import * as pondStatus from "../views/pond-status.js";
import { renderSwitchButtons, renderSwitchSummary } from "./actuator-controls.js";
import { addSample } from "./forms.js";
import { createHistory } from "./history.js";
import { renderProbesPanel, renderSkillPanel, renderThresholdsPanel } from "./tables.js";

export function mount(element, pondName) {
  const [header, footer] = [h("div.stack"), h("div.stack")];
  const [cardList, latestPanel] = [h("div.cards"), h("section.panel.latest")];
  const history = createHistory(pondName);
  const skillLoader = createLoader(() => getResource(encodePath`/ponds/${pondName}/skill`), update);
  const overview = h("div.overview", cardList, history.oxygenPanel, latestPanel);
  const body = h("div.stack", overview, history.otherPanels, footer);
  element.append(header, body);

  function update() {
    const pond = findPond(pondName);
    body.hidden = !pond;
    patchDom(header, pond ? renderHeader(pond) : renderNotFound(pondName));
    if (!pond) return;
    patchDom(cardList, renderCards(pond), pond.actuators.map(renderActuatorCard));
    patchDom(latestPanel, renderLatestReadings(pond));
    latestPanel.hidden = !latestPanel.firstChild;
    patchDom(footer, renderSkillPanel(skillLoader), renderThresholdsPanel(pond), renderProbesPanel(pond));
    history.update();
    if (!skillLoader.data && !skillLoader.error) skillLoader.update();
  }

  function destroy() {
    skillLoader.cancel();
    history.destroy();
  }

  element.classList.add("narrow");
  return { update, destroy, repaint: history.repaint };
}

function renderNotFound(pondName) {
  return [h("h1", pondName), renderNotice("warning", h("a", { href: "#/" }, t("pondNotFound")))];
}

function renderHeader(pond) {
  const { shelved_until: shelvedUntil, aerators_start_at: startTime } = pond;
  const shelvedText = shelvedUntil && t("shelvedUntil", { time: formatTime(shelvedUntil) });
  const backLink = h("a.button", { href: "#/", "aria-label": t("allPonds") }, renderIcon("back"));
  const badge = shelvedText ? renderBadge("shelved", shelvedText) : renderBadge(pondStatus.getPondState(pond));
  const buttons = renderActions(
    hasRole("operator") && renderButton(t("labSample"), () => addSample(pond)),
    renderShelveButton(pond),
    h("a.button", { href: encodePath`#/alerts/${pond.name}` }, t("alertHistory")),
  );
  return [
    h("div.heading", h("div.pond-title", backLink, h("h1", formatPondName(pond.name)), badge), buttons),
    pond.unmonitored && renderNotice("critical", pondStatus.formatMonitoringGap(pond)),
    startTime && renderNotice("warning", t("aeratorsStartAt", { time: formatTime(startTime) })),
    pond.alerts.length > 0 && renderAlertList(pond.alerts, true),
  ];
}

function renderCards(pond) {
  const renderCard = (title, ...content) => h("section.panel.card", { key: title }, h("h2", title), content);
  const measuredText = pond.latest.do && t("measuredAt", { time: formatTime(pond.latest.do.time) });
  const isLive = pond.latest.do && pondStatus.isLiveReading(pond.latest.do);
  const oxygenTitle = isLive ? t("oxygenNow") : getQuantityName("do");
  return [
    renderCard(oxygenTitle, pondStatus.renderOxygen(pond), measuredText && renderHint(measuredText)),
    renderCard(t("lowTonight"), renderTonight(pond)),
  ];
}

function renderActuatorCard(actuator) {
  const summary = h("div", h("h2", actuator.name), h("p", renderSwitchSummary(actuator)));
  const buttons = renderActions(renderSwitchButtons(actuator));
  return h("section.panel.card.actuator", { key: `actuator ${actuator.name}` }, summary, buttons);
}

function renderLatestReadings(pond) {
  // An actuator's reported state is newer than the `aerators` count of the last reading.
  const cardQuantities = pondStatus.listAerators(pond).length ? ["do", "aerators"] : ["do"];
  const quantities = POND_QUANTITIES.filter((name) => pond.latest[name] && !cardQuantities.includes(name));
  function buildEntry(quantity) {
    const reading = pond.latest[quantity];
    const value = h(reading.suspect ? "s" : "span", formatWithUnit(quantity, reading.value));
    const qualifier = !pondStatus.isLiveReading(reading) && h("small", pondStatus.renderQualifier(reading));
    return [getQuantityName(quantity), [value, qualifier]];
  }
  return quantities.length > 0 && [h("h2", t("latest")), renderProperties(quantities.map(buildEntry))];
}

function renderTonight(pond) {
  const tonight = pondStatus.getTonight(pond);
  if (!tonight) return renderHint(t(pond.unmonitored ? "tonightUnknown" : "noForecast"));
  const [low, high] = [tonight.low_q10, tonight.low_q90].map((value) => formatValue("do", value));
  const time = h("span.trend", t("at", { time: formatTime(tonight.low_at, "clock") }));
  const detail = t("tonightDetail", {
    low,
    high,
    risk: pondStatus.formatRisk(tonight.risk),
    level: pond.thresholds.do_critical,
  });
  const minimum = h("p.oxygen", h("b", formatValue("do", tonight.low)), h("span.unit", "mg/L"), time);
  return [minimum, renderHint(detail)];
}
