// Message lookup. A translation is a string, or an object with one string per CLDR plural category.

import commonMessages from "../locales/common.js";
import farmMessages from "../locales/farm.js";
import { preferences } from "./preferences.js";

export const LANGUAGES = [
  ["en", "English"],
  ["zh", "简体中文"],
];
const PLURAL_RULES = { en: new Intl.PluralRules("en"), zh: new Intl.PluralRules("zh") };
const catalog = { ...commonMessages, ...farmMessages };
let language = "en";

export const getLanguage = () => language;
export const getLocale = () => (language === "zh" ? "zh-CN" : "en-GB");

/** Lazily loaded views register their own messages. */
export function addMessages(messages) {
  Object.assign(catalog, messages);
}

export function selectLanguage(farmLanguage = "en") {
  language = preferences.language ?? (navigator.language.startsWith("zh") ? "zh" : farmLanguage);
  document.documentElement.lang = language === "zh" ? "zh-Hans" : "en";
}

/** Substitutes each {name}. `values.count` selects the plural form. An unknown key gives its last segment. */
export function t(key, values = {}) {
  const message = catalog[key]?.[language === "zh" ? 1 : 0] ?? key.split(".").pop();
  const forms = typeof message === "string" ? { other: message } : message;
  const template = forms[PLURAL_RULES[language].select(values.count)] ?? forms.other;
  return template.replace(/\{(\w+)\}/g, (_, name) => values[name]);
}
