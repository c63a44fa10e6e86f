// Presentational elements that the views share.

import { renderActions } from "./buttons.js";
import { h } from "./dom.js";
import { t } from "./i18n.js";
import { renderIcon } from "./icons.js";

export const renderBadge = (variant, text = t(`state.${variant}`)) =>
  h(`span.badge.${variant}`, renderIcon(variant), text);
export const renderNotice = (variant, text) => h(`p.notice.${variant}`, renderIcon(variant), h("span", text));
export const renderHint = (text) => h("p.hint", text);
export const renderLegendItem = (style, ...text) => h("li", h(`span.key.key-${style}`), text);
/** Prefixes a numeric `name`, which beside a reading would look like another value. */
export const formatPondName = (name) =>
  /^[a-z]?-?\d{1,4}[a-z]?$/i.test(name) ? t("pondNamed", { pond: name }) : name;
export const renderPondLink = (name) =>
  h("a", { href: `#/pond/${encodeURIComponent(name)}` }, formatPondName(name));

export function renderPanel(title, buttons, ...content) {
  const heading = h("div.heading", h("h2", title), buttons && renderActions(buttons));
  return h("section.panel", { key: title }, heading, content);
}

export function renderProperties(entries) {
  const renderEntry = ([name, value]) => h("div", h("dt", name), h("dd", value));
  return h("dl.properties", entries.filter(Boolean).map(renderEntry));
}

/** A row is `{key, cells}`. On a phone, each row becomes a card with its first cell as the title. */
export function renderTable(headings, rows, emptyText = t("emptyList")) {
  if (!rows.length) return renderHint(emptyText);
  const renderHeading = (text) => h("th", { scope: "col" }, text || h("span.visually-hidden", t("actions")));
  const renderCell = (content, index) => h("td", { "data-label": headings[index] }, h("div", content));
  const renderRow = ({ key, cells }) => h("tr", { key }, cells.map(renderCell));
  return h("table", h("thead", h("tr", headings.map(renderHeading))), h("tbody", rows.map(renderRow)));
}
