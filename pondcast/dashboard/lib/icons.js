// Each state has a distinct shape, so that none is identified by colour alone.

import { createSvg } from "./dom.js";

const ATTRIBUTES = { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true };
const CIRCLE = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const SPEAKER = "M3 9v6h4l5 4V5L7 9z";
const PATHS = {
  critical: "M8 3h8l5 5v8l-5 5H8l-5-5V8zM12 8v5M12 16.5v.01",
  warning: "M12 3 2 20h20zM12 10v4M12 17v.01",
  stale: `${CIRCLE}M12 7v5l3 2`,
  risk: "M20 14A8.5 8.5 0 1 1 10 4a7 7 0 0 0 10 10z",
  ok: "M4 13l5 5L20 7",
  unknown: "M8 9a4 4 0 1 1 6 3.5c-1.3.8-2 1.5-2 3M12 19.5v.01",
  shelved: "M8 5v14M16 5v14",
  empty: `${CIRCLE}M6 18 18 6`,
  rising: "M6 18 18 6M9 6h9v9",
  falling: "M6 6l12 12M18 9v9H9",
  steady: "M4 12h16M14 6l6 6-6 6",
  back: "M15 5l-7 7 7 7",
  forward: "M9 5l7 7-7 7",
  power: "M12 3v8M7 6a8 8 0 1 0 10 0",
  ponds: "M3 7c3-4 6 4 9 0s6 4 9 0M3 12c3-4 6 4 9 0s6 4 9 0M3 17c3-4 6 4 9 0s6 4 9 0",
  alerts: "M6 16v-6a6 6 0 0 1 12 0v6l2 2H4zM10 21h4",
  setup: "M4 7h16M4 17h16M9 4v6M15 14v6",
  person: "M12 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM4 21c1-7 15-7 16 0",
  sound: `${SPEAKER}M16 9a4 4 0 0 1 0 6M19 6a8 8 0 0 1 0 12`,
  muted: `${SPEAKER}M16 9l6 6M22 9l-6 6`,
};

export const LOGO_URL = new URL("../icon.svg", import.meta.url);
export const renderIcon = (name) => createSvg("svg", ATTRIBUTES, createSvg("path", { d: PATHS[name] }));
