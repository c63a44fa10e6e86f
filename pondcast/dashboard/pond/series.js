// Extracts lines and values from the API's rows and forecasts.

import { toSeconds } from "../lib/time.js";

const FAULT_FLAGS = ["range", "sentinel"];

/** Groups the rows with a valid `quantity` by probe. Bucketed rows have no probe, and get the key "". */
export function groupRowsByProbe(rows, quantity) {
  const probes = new Map();
  for (const row of rows) {
    if (row[quantity] == null || row.flags?.[quantity]?.some((flag) => FAULT_FLAGS.includes(flag))) continue;
    const probe = row.probe ?? "";
    if (!probes.has(probe)) probes.set(probe, []);
    probes.get(probe).push(row);
  }
  return probes;
}

export function buildForecastLine({ points }, column) {
  return { times: points.map(({ time }) => toSeconds(time)), values: points.map((point) => point[column]) };
}

/** Returns the point nearest to `time`, or null if none is within `tolerance` seconds. */
export function findNearestPoint({ times, values }, time, tolerance) {
  let nearest = null;
  times.forEach((pointTime, index) => {
    const distance = Math.abs(pointTime - time);
    if (values[index] !== null && distance <= (nearest?.distance ?? tolerance))
      nearest = { distance, time: pointTime, value: values[index] };
  });
  return nearest;
}

/** Returns the mean absolute error of the median of `forecast`, or null if no reading in `line` matches. */
export function computeMeanError(forecast, line, tolerance) {
  const errors = forecast.points.flatMap((point) => {
    const actual = findNearestPoint(line, toSeconds(point.time), tolerance);
    return actual ? [Math.abs(actual.value - point.q50)] : [];
  });
  return errors.length ? errors.reduce((sum, error) => sum + error) / errors.length : null;
}
