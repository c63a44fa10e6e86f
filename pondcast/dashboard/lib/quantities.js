// The unit and the number of decimals of each quantity.

import { t } from "./i18n.js";

const POND_FORMATS = {
  do: ["mg/L", 1],
  water_temp: ["°C", 1],
  ph: ["", 2],
  tan: ["mg/L", 2],
  nh3: ["mg/L", 3],
  do_pct: ["%", 0],
  salinity: ["ppt", 1],
  turbidity: ["NTU", 0],
  aerators: ["", 0],
  cod_mn: ["mg/L", 1],
  tp: ["mg/L", 2],
  tn: ["mg/L", 2],
  nitrite: ["mg/L", 2],
  nitrate: ["mg/L", 1],
};
const WEATHER_FORMATS = {
  air_temp: ["°C", 1],
  solar: ["W/m²", 0],
  wind_speed: ["m/s", 1],
  rain: ["mm", 1],
  humidity: ["%", 0],
  pressure: ["hPa", 0],
  wind_dir: ["°", 0],
};
const FORMATS = { ...POND_FORMATS, ...WEATHER_FORMATS };

export const POND_QUANTITIES = Object.keys(POND_FORMATS);
export const WEATHER_QUANTITIES = Object.keys(WEATHER_FORMATS);
export const QUANTITIES = Object.keys(FORMATS);

const getUnit = (quantity) => FORMATS[quantity][0];
export const formatValue = (quantity, value, extraDigits = 0) =>
  value.toFixed(FORMATS[quantity][1] + extraDigits);
export const formatWithUnit = (name, value) => `${formatValue(name, value)} ${getUnit(name)}`.trim();
export const formatPercent = (fraction) => `${Math.round(fraction * 100)}%`;
export const getQuantityName = (name) => t(`quantity.${name}`);
export const getQuantityLabel = (name) => getQuantityName(name) + (getUnit(name) && ` (${getUnit(name)})`);

/** Splits each threshold's name, such as "ph_low_critical", into its quantity, side and severity. */
export function parseThresholds(thresholds) {
  return Object.entries(thresholds).map(([name, value]) => {
    const [, quantity, side, severity] = name.match(/^(.+?)(?:_(low|high))?_(warning|critical)$/);
    return { name, value, quantity, severity, side: side ?? (quantity === "do" ? "low" : "high") };
  });
}
