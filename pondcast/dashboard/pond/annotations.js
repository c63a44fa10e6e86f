// Paints a chart's annotations: nights, thresholds, the current time, alerts and aerator runs.

import { t } from "../lib/i18n.js";
import { getNow } from "../lib/time.js";

export const getColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();
export const getFont = (scale = 1) => `600 ${12 * scale}px ${getComputedStyle(document.body).fontFamily}`;

/** Calls `paint` with a context that is clipped to the plot area and scaled to CSS pixels. */
function paintInPlotArea(plot, paint) {
  const { ctx, bbox } = plot;
  const area = { width: bbox.width / devicePixelRatio, height: bbox.height / devicePixelRatio };
  ctx.save();
  ctx.translate(bbox.left, bbox.top);
  ctx.scale(devicePixelRatio, devicePixelRatio);
  ctx.beginPath();
  ctx.rect(0, 0, area.width, area.height);
  ctx.clip();
  Object.assign(ctx, { font: getFont(), textAlign: "left", textBaseline: "alphabetic" });
  paint(ctx, area, (time) => plot.valToPos(time, "x"));
  ctx.restore();
}

function drawLine(ctx, style, dash, from, to) {
  Object.assign(ctx, { strokeStyle: style, lineWidth: 1.5 });
  ctx.setLineDash(dash);
  ctx.beginPath();
  ctx.moveTo(...from);
  ctx.lineTo(...to);
  ctx.stroke();
}

function drawLabel(ctx, style, text, x, y) {
  Object.assign(ctx, { strokeStyle: getColor("surface"), fillStyle: style, lineWidth: 3, lineJoin: "round" });
  ctx.setLineDash([]);
  ctx.strokeText(text, x, y);
  ctx.fillText(text, x, y);
}

/** Runs before the series are drawn, so that no label covers a reading. */
export function paintBackground(plot, { nights, limits }) {
  paintInPlotArea(plot, (ctx, { width, height }, toX) => {
    ctx.fillStyle = getColor("night");
    for (const { start, end } of nights) ctx.fillRect(toX(start), 0, toX(end) - toX(start), height);
    for (const { value, severity, side } of limits) {
      const y = plot.valToPos(value, "y");
      if (y < 0 || y > height) continue;
      const style = getColor(severity);
      drawLine(ctx, style, severity === "critical" ? [] : [5, 4], [0, y], [width, y]);
      const isLabelBelow = (severity === "critical") === (side === "low");
      drawLabel(ctx, style, `${t(`state.${severity}`)} ${value}`, 4, isLabelBelow ? y + 14 : y - 5);
    }
  });
}

export function paintForeground(plot, { alerts, runs }) {
  paintInPlotArea(plot, (ctx, { width, height }, toX) => {
    const nowX = toX(getNow());
    if (nowX < width - 30) {
      drawLine(ctx, getColor("muted"), [2, 3], [nowX, 0], [nowX, height]);
      drawLabel(ctx, getColor("muted"), t("now"), nowX + 5, 28);
    }
    ctx.fillStyle = getColor("ok");
    for (const { start, end } of runs)
      ctx.fillRect(toX(start), height - 8, Math.max(2, toX(end) - toX(start)), 8);
    // Critical alerts are painted last, over warnings.
    for (const [severity, symbol] of Object.entries({ warning: "▲", critical: "◆" })) {
      Object.assign(ctx, { fillStyle: getColor(severity), textAlign: "center" });
      for (const { start, end } of alerts.filter((alert) => alert.severity === severity)) {
        ctx.fillRect(toX(start), 0, toX(end) - toX(start), 3);
        ctx.fillText(symbol, toX(start), 15);
      }
    }
  });
}
