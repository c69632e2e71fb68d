import { h } from "../lib/dom.mjs";

const CIRCLE = "M10 2.5a7.5 7.5 0 1 0 0 15a7.5 7.5 0 0 0 0-15z";

const PATHS = {
  overview: "M2.5 10.5h3l2.5-6 4 11 2.5-5h3",
  topics: "M10 3l7 3.5-7 3.5-7-3.5zM3 10l7 3.5 7-3.5M3 13.5l7 3.5 7-3.5",
  readers: "M3 5h14M3 10h9M3 15h5",
  connections: "M3 7h13l-3-3M17 13H4l3 3",
  tenants: "M4 17V3.5h8V17M12 8.5h4V17M2.5 17h15M7 7h2M7 10h2M7 13h2",
  users: "M10 3.5a3 3 0 1 0 0 6a3 3 0 0 0 0-6zM4 16.5c.5-2.7 2.8-4 6-4s5.5 1.3 6 4",
  search: "M9 3.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11zM13 13l4 4",
  add: "M10 4.5v11M4.5 10h11",
  good: `${CIRCLE}M6.8 10.2l2.2 2.2 4.2-4.6`,
  info: `${CIRCLE}M10 9.5v4M10 6.6v.1`,
  warning: "M10 3l7.5 13.5h-15zM10 8.5v3.3M10 14.1v.1",
  critical: `${CIRCLE}M10 6.3v4.4M10 13.5v.1`,
  pause: "M7.5 5v10M12.5 5v10",
  resume: "M6.5 4.5l9 5.5-9 5.5z",
};

/** @param {keyof typeof PATHS} name */
export const icon = (name) =>
  h("svg", { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
