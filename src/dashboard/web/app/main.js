import { budgets } from "../views/budgets.js";
import { job } from "../views/job.js";
import { jobs } from "../views/jobs.js";
import { ledger } from "../views/ledger.js";
import { node } from "../views/node.js";
import { nodes } from "../views/nodes.js";
import { overview } from "../views/overview.js";
import { timeline } from "../views/timeline.js";
import { sweepCharts } from "./charts.js";
import { h, mount, redraw } from "./dom.js";
import { frame, onShortcut } from "./frame.js";
import { goLive } from "./live.js";
import { refresh, show } from "./loader.js";
import { empty } from "./parts.js";
import { currentRoute, link } from "./router.js";

/**
 * A section's list, and its page for one item.
 * @type {Map<string, View<any>[]>}
 */
const VIEWS = new Map(
    Object.entries({
        overview: [overview],
        timeline: [timeline],
        jobs: [jobs, job],
        budgets: [budgets],
        nodes: [nodes, node],
        ledger: [ledger],
    }),
);

/** @type {View<boolean>} */
const nowhere = {
    title: () => "No such page",
    load: async () => true,
    draw: () =>
        empty("There is no such page", h("a", { href: link("overview") }, "Go to the overview")),
};

/** @param {Event} [event] */
function navigate(event) {
    const route = currentRoute();
    const view = VIEWS.get(route.section)?.[route.item ? 1 : 0] ?? nowhere;
    document.title = `${view.title(route)} · Allot`;
    if (show(view, route) && event) {
        scrollTo(0, 0);
        document.querySelector("main")?.focus({ preventScroll: true });
    }
}

mount(/** @type {Element} */ (document.getElementById("page")), frame);
addEventListener("hashchange", navigate);
addEventListener("keydown", onShortcut);
addEventListener("resize", redraw);
navigate();
goLive(refresh);
setInterval(() => {
    sweepCharts();
    if (!document.hidden) redraw();
}, 1000);
