// Fields and admin-only buttons that the setup sections share.

import { hasRole, sendRequest } from "../lib/api.js";
import { renderButton, renderPrimaryButton } from "../lib/buttons.js";
import { showFormDialog } from "../lib/dialogs.js";
import { t } from "../lib/i18n.js";
import { liveState } from "../lib/polling.js";

export const NAME_FIELD = { name: "name", required: true, maxlength: 64 };

export function buildPondField(spec) {
  return { name: "pond", suggestions: liveState.ponds.map((pond) => pond.name), ...spec };
}

export const renderAddButton = (label, action) => hasRole("admin") && renderPrimaryButton(label, action);
export const renderEditButton = (action, label) =>
  hasRole("admin") && renderButton(label ?? t("edit"), action);

export function confirmRemoval(name, intro, action, options) {
  const title = t("removeTitle", { name });
  showFormDialog({ title, intro, submitLabel: t("remove"), danger: true, action, ...options });
}

export function renderRemoveButton(name, path, consequence) {
  const deleteResource = () => sendRequest("DELETE", path);
  const action = () => confirmRemoval(name, consequence, deleteResource, { successMessage: t("removed") });
  return renderEditButton(action, t("remove"));
}
