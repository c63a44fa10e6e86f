// The sign-in form.

import { hasSessionCookie, signIn } from "../lib/api.js";
import { h, patchDom } from "../lib/dom.js";
import { renderField, readFormValues } from "../lib/fields.js";
import { LOGO_URL } from "../lib/icons.js";
import { savePreferences } from "../lib/preferences.js";
import { LANGUAGES, getLanguage, t } from "../lib/i18n.js";
import { renderButton } from "../lib/buttons.js";
import { renderHint, renderNotice } from "../lib/widgets.js";

export function renderSignInForm(errorMessage, { onSignIn, applyPreferences }) {
  const errorElement = h("div", { role: "alert" }, errorMessage && renderNotice("critical", errorMessage));
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await signIn(readFormValues(event.target).token);
      if (!hasSessionCookie()) throw new Error(t("needsCookies"));
      onSignIn();
    } catch (error) {
      const message = error.status === 401 ? t("invalidToken") : error.message;
      patchDom(errorElement, renderNotice("critical", message));
    }
  }
  const [otherLanguage, otherName] = LANGUAGES.find(([code]) => code !== getLanguage());
  function switchLanguage() {
    savePreferences({ language: otherLanguage });
    applyPreferences();
  }
  return h(
    "form.panel.sign-in",
    { onsubmit },
    h("img", { src: LOGO_URL, alt: "", width: 56, height: 56 }),
    h("h1", t("signInTitle")),
    renderField({ name: "token", type: "password", required: true, autocomplete: "current-password" }),
    errorElement,
    h("button.primary", t("signIn")),
    renderHint(t("tokenHelp")),
    h("pre", "pondcast token add NAME --farm FARM --role admin"),
    renderButton(otherName, switchLanguage, { lang: otherLanguage }),
  );
}
