// Entry point: signs in, and shows the view for the URL fragment.

import { clearSession, hasSessionCookie, fetchJson, signIn } from "./lib/api.js";
import { closeDialogs } from "./lib/dialogs.js";
import { h, patchDom } from "./lib/dom.js";
import { liveState, refreshState, stopPolling, startPolling } from "./lib/polling.js";
import { preferences } from "./lib/preferences.js";
import { initSound } from "./lib/sound.js";
import { selectLanguage, getLanguage, t } from "./lib/i18n.js";
import { renderButton } from "./lib/buttons.js";
import { renderHint, renderNotice } from "./lib/widgets.js";
import * as alertsView from "./views/alerts.js";
import * as farmView from "./views/farm.js";
import { showShell } from "./views/shell.js";
import { renderSignInForm } from "./views/sign-in.js";

// A view's `mount(element, argument)` returns `{update}`, and optionally `destroy` and `repaint`.
const VIEW_LOADERS = {
  farm: async () => farmView,
  alerts: async () => alertsView,
  pond: () => import("./pond/view.js"),
  setup: () => import("./setup/view.js"),
};
const mainElement = document.getElementById("view");
let currentView = null;
let renderedLanguage = null;

function parseRoute() {
  const [, name, argument = ""] = location.hash.split("/");
  try {
    return Object.hasOwn(VIEW_LOADERS, name) ? [name, decodeURIComponent(argument)] : ["farm", ""];
  } catch {
    return ["farm", ""];
  }
}

function replaceView(element) {
  currentView?.destroy?.();
  currentView = null;
  mainElement.replaceChildren(element);
}

async function showView() {
  const [name, argument] = parseRoute();
  const element = h("div.stack", renderHint(t("loading")));
  replaceView(element);
  renderedLanguage = getLanguage();
  drawShell();
  const module = await VIEW_LOADERS[name]().catch(() => null);
  if (!element.isConnected) return;
  if (!module) {
    const retryButton = renderButton(t("retry"), () => location.reload());
    return patchDom(element, renderNotice("critical", t("noResponse")), retryButton);
  }
  patchDom(element);
  currentView = module.mount(element, argument);
  currentView.update();
}

function drawShell() {
  document.documentElement.dataset.theme = preferences.theme;
  showShell(parseRoute(), { signOut, applyPreferences, redraw: drawShell });
}

function handleStateChange() {
  if (liveState.farm && renderedLanguage !== getLanguage()) return showView();
  drawShell();
  currentView?.update();
}

function applyPreferences() {
  selectLanguage(liveState.farm?.language);
  if (liveState.farm) showView();
  else startApp();
}

function showSignIn(errorMessage) {
  stopPolling();
  closeDialogs();
  renderedLanguage = null;
  replaceView(renderSignInForm(errorMessage, { onSignIn: startSession, applyPreferences }));
  drawShell();
}

async function signOut() {
  await fetchJson("DELETE", "api/v1/session");
  clearSession();
  showSignIn();
}

function handleUnauthorized() {
  clearSession();
  showSignIn(t("tokenRevoked"));
}

function startSession() {
  stopPolling();
  renderedLanguage = null;
  replaceView(renderHint(t("loading")));
  startPolling({ onChange: handleStateChange, onUnauthorized: handleUnauthorized });
}

async function startApp() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token === null) return hasSessionCookie() ? startSession() : showSignIn();
  // Remove the token from the URL and the history before any step can fail.
  history.replaceState(null, "", location.pathname + location.search);
  try {
    await signIn(token);
    startSession();
  } catch (error) {
    showSignIn(error.status === 401 ? t("invalidToken") : error.message);
  }
}

addEventListener("hashchange", () => {
  if (location.hash.startsWith("#token=")) return startApp();
  if (!liveState.farm) return;
  closeDialogs();
  showView();
  mainElement.focus({ preventScroll: true });
  scrollTo(0, 0);
});
document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  drawShell();
  refreshState();
});
addEventListener("online", refreshState);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => currentView?.repaint?.());
selectLanguage();
drawShell();
initSound(drawShell);
startApp();
