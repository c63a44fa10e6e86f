// The header, the document title and the banners that appear above every view.

import { session } from "../lib/api.js";
import { renderButton, renderToggle } from "../lib/buttons.js";
import { showFormDialog } from "../lib/dialogs.js";
import { h, patchDom } from "../lib/dom.js";
import { buildOptions } from "../lib/fields.js";
import { LANGUAGES, getLanguage, t } from "../lib/i18n.js";
import { LOGO_URL, renderIcon } from "../lib/icons.js";
import { isAudible, liveState, needsAcknowledgement } from "../lib/polling.js";
import { preferences, savePreferences } from "../lib/preferences.js";
import { isSoundBlocked, toggleSound } from "../lib/sound.js";
import { formatTime, getNow } from "../lib/time.js";
import { renderPondLink } from "../lib/widgets.js";

// After a phone resumes, the state from before its suspension must not be displayed as live.
const OUTDATED_AFTER_SECONDS = 30;

export function showShell([viewName, argument], handlers) {
  const { farm, alerts, isOffline, updatedAt } = liveState;
  const isOutdated = isOffline || (updatedAt !== null && getNow() - updatedAt > OUTDATED_AFTER_SECONDS);
  const audibleAlerts = alerts.filter(isAudible);
  const alertTitle = audibleAlerts.length > 0 && `(${audibleAlerts.length}) ${t("state.critical")}`;
  const serviceTitle = farm?.warnings.no_alert_service && t("noAlertServiceTitle");
  const statusTitles = isOffline ? [t("offlineTitle")] : [alertTitle, serviceTitle];
  const titleParts = [...statusTitles, farm?.name, "pondcast"];
  document.title = titleParts.filter(Boolean).join(" · ");
  document.body.classList.toggle("outdated", isOutdated);
  const banners = isOffline
    ? renderOfflineBanner(liveState)
    : [
        serviceTitle && renderOutageBanner(serviceTitle, t("warning.no_alert_service")),
        renderCriticalBanner(audibleAlerts, viewName, argument),
        renderWarningBanners(liveState),
      ];
  patchDom(document.getElementById("header"), farm && renderHeader(farm, viewName, isOutdated, handlers));
  patchDom(document.getElementById("banners"), banners);
}

function renderHeader(farm, viewName, isOutdated, handlers) {
  const alertCount = liveState.alerts.filter(needsAcknowledgement).length;
  const renderLink = (name, href, isCurrent, badge) =>
    h("a", { href, "aria-current": isCurrent && "page" }, renderIcon(name), t(`nav.${name}`), badge);
  const links = [
    renderLink("ponds", "#/", viewName === "farm" || viewName === "pond"),
    renderLink("alerts", "#/alerts", viewName === "alerts", alertCount > 0 && h("span.count", alertCount)),
    renderLink("setup", "#/setup", viewName === "setup"),
  ];
  const clockText = `${t(isOutdated ? "notLive" : "live")} ${formatTime(liveState.updatedAt, "clock")}`;
  const clock = [renderIcon(isOutdated ? "stale" : "ok"), clockText, h("span.wide-only", farm.timezone)];
  const soundLabel = [renderIcon(preferences.sound ? "sound" : "muted"), h("span.wide-label", t("sound"))];
  function handleSoundClick() {
    toggleSound();
    handlers.redraw();
  }
  return [
    h("a.brand", { href: "#/" }, h("img", { src: LOGO_URL, alt: "pondcast" }), h("span", farm.name)),
    h("nav", { "aria-label": t("nav.main") }, links),
    h("p.clock", { title: farm.timezone }, clock),
    renderToggle(soundLabel, preferences.sound, handleSoundClick),
    renderButton([renderIcon("person"), h("span.wide-label", t("account"))], () => editPreferences(handlers)),
  ];
}

function renderOfflineBanner({ updatedAt, serverError }) {
  // A fixed time instead of an age, because a screen reader repeats the banner on every change.
  const since = updatedAt ? t("offlineSince", { time: formatTime(updatedAt) }) : "";
  const text = [`${since} ${t("offlineAdvice")}`, serverError && ` (${serverError})`];
  return renderOutageBanner(t("offlineTitle"), text);
}

function renderOutageBanner(title, text) {
  return h("p.banner.outage", renderIcon("critical"), h("span", h("strong", title), text));
}

/** Reports those of `alerts` that the current view does not show. */
function renderCriticalBanner(alerts, viewName, argument) {
  if (viewName === "farm" || (viewName === "alerts" && !argument)) return null;
  const hiddenAlerts = alerts.filter((alert) => viewName === "setup" || alert.pond !== argument);
  if (!hiddenAlerts.length) return null;
  const [{ kind, pond }] = hiddenAlerts;
  const text =
    hiddenAlerts.length === 1 && pond !== null
      ? [renderPondLink(pond), ` · ${t(`kind.${kind}`)}`]
      : h("a", { href: "#/alerts" }, t("unacknowledgedCritical", { count: hiddenAlerts.length }));
  return h("p.banner.critical-alert", renderIcon("critical"), h("span", text));
}

function renderWarningBanners({ farm, health }) {
  const unhealthy = Object.entries(health?.services ?? {}).filter(([, status]) => !status.ok);
  const services = unhealthy.map(([name]) => t(`service.${name}`)).join(", ");
  const healthLink = h("a", { href: "#/setup/health" }, t("unhealthyServices", { services }));
  return [
    services && h("p.banner", renderIcon("warning"), healthLink),
    farm && isSoundBlocked() && h("p.banner", renderIcon("muted"), t("soundBlocked")),
  ];
}

function editPreferences({ signOut, applyPreferences }) {
  showFormDialog({
    title: t("account"),
    intro: t("signedInAs", { name: session.name, role: t(`role.${session.role}`) }),
    fields: [
      { name: "language", options: LANGUAGES, value: getLanguage() },
      { name: "theme", options: buildOptions("theme", ["auto", "light", "dark"]), value: preferences.theme },
    ],
    extraButton: renderButton(t("signOut"), signOut),
    successMessage: null,
    action(changes) {
      savePreferences(changes);
      applyPreferences();
    },
  });
}
