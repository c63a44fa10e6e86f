// Displays and rotates the secrets of gateways, tokens and channels.

import { sendRequest } from "../lib/api.js";
import { renderButton } from "../lib/buttons.js";
import { showDialog, showFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/i18n.js";
import { renderHint, renderNotice } from "../lib/widgets.js";
import { renderEditButton } from "./widgets.js";

export const toAbsoluteUrl = (path) => new URL(path, location.origin + location.pathname).href;

export function showSecret(name, ...content) {
  showDialog(name, renderNotice("warning", t("shownOnce")), content);
}

export function renderRotateButton(name, path, onRotated) {
  const action = async () => onRotated(await sendRequest("POST", `${path}/rotate`));
  const form = {
    title: t("rotateTitle", { name }),
    intro: t("rotateIntro"),
    submitLabel: t("rotate"),
    action,
  };
  return renderEditButton(() => showFormDialog({ ...form, successMessage: null, danger: true }), t("rotate"));
}

async function writeToClipboard(text) {
  // The Clipboard API needs HTTPS, which an on-site server often lacks.
  if (!navigator.clipboard) return document.execCommand("copy");
  await navigator.clipboard.writeText(text);
  return true;
}

export function renderCopyable(label, text) {
  const [textElement, statusElement] = [h("pre", text), h("span", { role: "status" })];
  async function copyText() {
    getSelection().selectAllChildren(textElement);
    const isCopied = await writeToClipboard(text).catch(() => false);
    statusElement.textContent = t(isCopied ? "copied" : "copyManually");
  }
  const heading = h("div.heading", renderHint(label), statusElement, renderButton(t("copy"), copyText));
  return h("div.copyable", heading, textElement);
}
