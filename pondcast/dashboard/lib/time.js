// Times are Unix seconds on the server's clock, displayed in the farm's time zone.

import { getLocale, t } from "./i18n.js";

export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86400;
const TIME_FIELDS = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const DATE_FIELDS = { day: "numeric", month: "short" };
const STYLES = {
  clock: TIME_FIELDS,
  date: DATE_FIELDS,
  month: { month: "short", year: "numeric" },
  day: { ...DATE_FIELDS, year: "numeric" },
  recent: { ...DATE_FIELDS, ...TIME_FIELDS },
  full: { ...DATE_FIELDS, ...TIME_FIELDS, year: "numeric" },
};
const formatters = new Map();
let timeZone = "UTC";
let clockSkewSeconds = 0;

export const getNow = () => Math.round(Date.now() / 1000 + clockSkewSeconds);
export const toSeconds = (time) => (typeof time === "string" ? Date.parse(time) / 1000 : time);

export function setTimeZone(name) {
  timeZone = name;
}

/** Follows the server's clock, so that a wrong device clock cannot make an old reading look current. */
export function syncClock(dateHeader) {
  if (dateHeader) clockSkewSeconds = (Date.parse(dateHeader) - Date.now()) / 1000;
}

export function formatTime(time, style = selectStyle(time)) {
  const key = `${getLocale()} ${timeZone} ${style}`;
  if (!formatters.has(key))
    formatters.set(key, new Intl.DateTimeFormat(getLocale(), { ...STYLES[style], timeZone }));
  return formatters.get(key).format(toSeconds(time) * 1000);
}

/** Returns the shortest style in which `time` is unambiguous. */
function selectStyle(time) {
  if (formatTime(time, "day") === formatTime(getNow(), "day")) return "clock";
  return Math.abs(getNow() - toSeconds(time)) < 180 * DAY ? "recent" : "full";
}

export function formatDuration(seconds) {
  if (seconds < HOUR) return t("minutes", { count: Math.round(seconds / MINUTE) });
  if (seconds < 2 * DAY) return t("hours", { count: Math.round(seconds / HOUR) });
  return t("days", { count: Math.round(seconds / DAY) });
}

export function formatAge(time) {
  const age = getNow() - toSeconds(time);
  return age < MINUTE ? t("justNow") : t("ago", { duration: formatDuration(age) });
}
