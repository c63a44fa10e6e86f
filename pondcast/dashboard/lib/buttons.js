// Buttons, and the toast that reports the result of an action.

import { h, patchDom } from "./dom.js";
import { renderIcon } from "./icons.js";

const TOAST_MS = 6000;
const busyButtons = new WeakSet();
let toastTimer = null;

export function showToast(text, variant = "ok") {
  const container = document.getElementById("toast");
  patchDom(container, h(`p.${variant}`, renderIcon(variant), text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => patchDom(container), variant === "ok" ? TOAST_MS : 2 * TOAST_MS);
}

/** Runs `action`, unless an earlier action of `button` is still running. */
export async function runExclusively(button, action, onError) {
  if (busyButtons.has(button)) return;
  busyButtons.add(button);
  button.setAttribute("aria-busy", "true");
  try {
    await action();
  } catch (error) {
    onError(error);
  } finally {
    busyButtons.delete(button);
    button.removeAttribute("aria-busy");
  }
}

export function renderButton(label, action, attributes = {}) {
  const showError = (error) => showToast(error.message, "critical");
  const onclick = (event) => runExclusively(event.currentTarget, action, showError);
  const key = typeof label === "string" && label;
  return h("button", { type: "button", key, onclick, ...attributes }, label);
}

export const renderPrimaryButton = (label, action) => renderButton(label, action, { class: "primary" });
export const renderToggle = (label, on, action) => renderButton(label, action, { "aria-pressed": `${on}` });
export const renderActions = (...buttons) => h("div.actions", buttons);
