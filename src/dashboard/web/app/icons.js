import { h } from "./dom.js";

/**
 * Strokes on a grid of 20.
 * @type {Record<string, string>}
 */
const PATHS = {
    overview: "M3 16V4M3 16h14M6 12l3-4 3 2 4-5",
    timeline: "M3 5h8M7 10h10M3 15h6M12 15h3",
    jobs: "M7 5h10M7 10h10M7 15h10M3 5h.1M3 10h.1M3 15h.1",
    budgets: "M10 3a7 7 0 1 0 7 7h-7zM13 3.5a7 7 0 0 1 3.5 3.5H13z",
    nodes: "M3 4h14v5H3zM3 11h14v5H3zM6 6.5h.1M6 13.5h.1",
    ledger: "M5 3h10v14H5zM8 7h4M8 10h4M8 13h2",
    keyboard: "M2 5h16v10H2zM5.5 8.5h.1M8.5 8.5h.1M11.5 8.5h.1M14.5 8.5h.1M7 12h6",
    theme: "M16.5 11.5A7 7 0 1 1 8.5 3.5a5.7 5.7 0 0 0 8 8z",
    leave: "M8 4H4v12h4M8 10h9M14 7l3 3-3 3",
    fold: "M8 6l4 4-4 4",
    shield: "M10 2.5l6 2v5c0 4-2.5 6.5-6 8-3.5-1.5-6-4-6-8v-5zM7.5 10l2 2 3-4",
    warning: "M10 3l8 14H2zM10 8v4M10 14.5v.1",
};

/** @param {string} name */
export const icon = name =>
    h("svg.icon", { viewBox: "0 0 20 20", "aria-hidden": "true" }, h("path", { d: PATHS[name] }));
