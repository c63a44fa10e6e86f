// A line is {times, values}, with a null value at each gap.

import { HOUR } from "./time.js";

// Readings further apart than this are never connected, whatever the probe's interval.
const MAX_GAP_SECONDS = 3 * HOUR;

/** `row.seconds` is a Unix time. A gap is two or more missing readings, or one missing bucket. */
export function buildLine(rows, column, bucket) {
  const gaps = rows.slice(1).map((row, index) => row.seconds - rows[index].seconds);
  const medianGap = [...gaps].sort((a, b) => a - b)[gaps.length >> 1] ?? 0;
  const maxGap = Math.max(1.5 * bucket, Math.min(2.5 * medianGap, MAX_GAP_SECONDS));
  const line = { times: [], values: [] };
  rows.forEach((row, index) => {
    if (gaps[index - 1] > maxGap) {
      line.times.push(row.seconds - gaps[index - 1] / 2);
      line.values.push(null);
    }
    line.times.push(row.seconds);
    line.values.push(row[column]);
  });
  return line;
}
