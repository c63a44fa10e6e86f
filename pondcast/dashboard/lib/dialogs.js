// Dialogs are outside the view's element, so a live update cannot overwrite the user's input.

import { renderActions, renderButton, runExclusively, showToast } from "./buttons.js";
import { h, patchDom } from "./dom.js";
import { readFormValues, renderField } from "./fields.js";
import { t } from "./i18n.js";
import { refreshState } from "./polling.js";
import { renderHint, renderNotice } from "./widgets.js";

let dialogCount = 0;

export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function openDialog(title, content) {
  const id = `dialog-${++dialogCount}`;
  const attributes = { "aria-labelledby": id, onclose: () => dialog.remove() };
  const dialog = document.body.appendChild(h("dialog", attributes, h("h2", { id }, title), content));
  dialog.showModal();
  return dialog;
}

export function showDialog(title, ...content) {
  const closeButton = renderButton(t("close"), () => dialog.close());
  const dialog = openDialog(title, h("div.stack", content, renderActions(closeButton)));
}

/** `action` receives the form's values. If it throws, the dialog stays open and shows the error. */
export function showFormDialog({ title, intro, fields = [], action, ...options }) {
  const { submitLabel = t("save"), successMessage = t("saved"), danger, extraButton } = options;
  const errorElement = h("div", { role: "alert" });
  const submitButton = h(danger ? "button.danger" : "button.primary", submitLabel);
  const cancelButton = renderButton(t("cancel"), () => dialog.close());
  async function submitForm() {
    await action(readFormValues(dialog));
    dialog.close();
    if (successMessage) showToast(successMessage);
    refreshState();
  }
  function showError(error) {
    patchDom(errorElement, renderNotice("critical", error.message));
    errorElement.scrollIntoView({ block: "nearest" });
  }
  function onsubmit(event) {
    event.preventDefault();
    runExclusively(submitButton, submitForm, showError);
  }
  const introElement = typeof intro === "string" ? renderHint(intro) : intro;
  const body = [introElement, fields.filter(Boolean).map(renderField)];
  const buttons = renderActions(extraButton, cancelButton, submitButton);
  const dialog = openDialog(title, h("form.stack", { onsubmit }, body, errorElement, buttons));
}
