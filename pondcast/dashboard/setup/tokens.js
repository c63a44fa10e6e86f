// The tokens section: access tokens and their roles.

import { ROLES, encodePath, getResource, sendRequest, session, signIn } from "../lib/api.js";
import { renderActions } from "../lib/buttons.js";
import { showFormDialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { buildOptions } from "../lib/fields.js";
import { t } from "../lib/i18n.js";
import { formatTime } from "../lib/time.js";
import { renderHint, renderPanel, renderTable } from "../lib/widgets.js";
import { renderCopyable, renderRotateButton, showSecret, toAbsoluteUrl } from "./secrets.js";
import { NAME_FIELD, renderAddButton, renderEditButton, renderRemoveButton } from "./widgets.js";

export const requiredRole = "admin";
export const fetchData = () => getResource("/tokens");

function buildRoleField(value) {
  return { name: "role", options: buildOptions("role", ROLES), value, hint: t("rolesIntro") };
}

export function renderSection({ tokens }) {
  const table = renderTable([t("name"), t("role"), t("created"), ""], tokens.map(buildRow));
  const addButton = renderAddButton(t("addToken"), addToken);
  return renderPanel(t("section.tokens"), addButton, renderHint(t("rolesIntro")), table);
}

function buildRow({ name, role, created_at: createdAt }) {
  const path = encodePath`/tokens/${name}`;
  const action = (changes) => sendRequest("PATCH", path, changes);
  const editToken = () => showFormDialog({ title: name, fields: [buildRoleField(role)], action });
  // The session's token cannot be edited or removed here, to prevent a lockout.
  const isCurrent = name === session.name;
  const buttons = renderActions(
    !isCurrent && renderEditButton(editToken),
    renderRotateButton(name, path, showToken),
    !isCurrent && renderRemoveButton(name, path, t("removeToken")),
  );
  const label = [h("b", name), isCurrent && ` ${t("you")}`];
  return { key: name, cells: [label, t(`role.${role}`), formatTime(createdAt, "day"), buttons] };
}

function addToken() {
  const fields = [{ ...NAME_FIELD, hint: t("tokenNameHint") }, buildRoleField("operator")];
  const action = async (token) => showToken(await sendRequest("POST", "/tokens", token));
  showFormDialog({ title: t("addToken"), fields, submitLabel: t("add"), successMessage: null, action });
}

async function showToken({ name, secret }) {
  const link = toAbsoluteUrl(`#token=${secret}`);
  showSecret(name, renderCopyable(t("token"), secret), renderCopyable(t("signInLink"), link));
  if (name === session.name) await signIn(secret);
}
