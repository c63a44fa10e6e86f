// The setup view. A section exports `requiredRole`, and either `fetchData` and `renderSection`, or `mount`.

import { hasRole } from "../lib/api.js";
import { h, patchDom } from "../lib/dom.js";
import { addMessages, t } from "../lib/i18n.js";
import { createLoader } from "../lib/loader.js";
import equipmentMessages from "../locales/equipment.js";
import setupMessages from "../locales/setup.js";
import * as actuators from "./actuators.js";
import * as channels from "./channels.js";
import * as farm from "./farm.js";
import * as gateways from "./gateways.js";
import * as guide from "./guide.js";
import * as health from "./health.js";
import * as tokens from "./tokens.js";
import * as upload from "./upload.js";

addMessages({ ...setupMessages, ...equipmentMessages });

const SECTIONS = { guide, farm, gateways, channels, actuators, tokens, upload, health };

export function mount(element, sectionName) {
  const allowedNames = Object.keys(SECTIONS).filter((name) => hasRole(SECTIONS[name].requiredRole));
  const currentName = allowedNames.includes(sectionName) ? sectionName : allowedNames[0];
  const renderLink = (name) =>
    h("a", { href: `#/setup/${name}`, "aria-current": name === currentName && "page" }, t(`section.${name}`));
  const tabs = h("nav.tabs", { "aria-label": t("nav.setup") }, allowedNames.map(renderLink));
  const body = h("div.stack");
  element.classList.add("narrow");
  element.append(h("h1", t("nav.setup")), tabs, body);
  const section = SECTIONS[currentName];
  if (section.mount) return section.mount(body);
  const drawSection = () => patchDom(body, loader.render(section.renderSection));
  const loader = createLoader(section.fetchData, drawSection);
  drawSection();
  return { update: loader.update, destroy: loader.cancel };
}
