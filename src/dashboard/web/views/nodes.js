import { get, keep } from "../app/api.js";
import { h } from "../app/dom.js";
import { SECOND, count, moment, number, sentence } from "../app/format.js";
import { now } from "../app/live.js";
import {
    badge,
    card,
    choice,
    empty,
    heading,
    meter,
    pager,
    poolMenu,
    prose,
    searchBox,
    width,
} from "../app/parts.js";
import { link } from "../app/router.js";

const PAGE_NODES = 96;
// The worst are found in the whole list, so a longer one is not read again at every change.
const LARGE_NODES = 500;
const CELLS_MAX = 16;
// The worst first.
const STATES = [
    "lost",
    "unreachable",
    "faulty",
    "repairing",
    "evicted",
    "draining",
    "drained",
    "maintenance",
    "new",
    "up",
];

let large = false;

async function readAll() {
    /** @type {Machine[]} */
    const all = [];
    /** @type {{nodes: Machine[], next: string | null}} */
    let page = { nodes: [], next: null };
    do {
        page = await get("/v1/nodes", { after: page.next, limit: 1000 });
        all.push(...page.nodes);
    } while (page.next);
    return all;
}

/**
 * What is wrong with it, and what happens next.
 * @param {Machine} node
 */
export const trouble = node =>
    [
        node.reason,
        node.fault !== node.reason && node.fault,
        node.outlook,
        node.empty_by_ms && `empty by ${moment(node.empty_by_ms, now())}`,
    ]
        .flatMap(text => (text ? [sentence(text)] : []))
        .join(" ");

/** @param {Machine} node */
function usage({ gpus, gpus_used, cpus, cpus_used }) {
    if (!gpus || gpus > CELLS_MAX)
        return meter({ solid: gpus ? gpus_used / gpus : cpus_used / cpus });
    return h(
        "span.cells",
        { "aria-hidden": "true" },
        Array.from({ length: gpus }, (_, i) =>
            h("i", { style: { "--full": width(gpus_used - i) } }),
        ),
    );
}

/** @param {Machine} node */
function nodeCard(node) {
    const use = node.gpus
        ? `${number(node.gpus_used)} of ${count(node.gpus, "GPU")}`
        : node.cpus
          ? `${number(node.cpus_used)} of ${count(node.cpus, "core")}`
          : "It has not joined yet";
    const notes = [
        node.gpu_model,
        node.gpu_utilisation !== null && `${node.gpu_utilisation}% busy`,
        node.interruptible && "spot",
        node.booked_from_ms &&
            (node.booked_from_ms > now()
                ? `booked from ${moment(node.booked_from_ms, now())}`
                : "booked"),
        node.promised_to && `promised to job ${node.promised_to}`,
    ];
    return h(
        "a.card.node",
        { key: node.name, href: link("nodes", node.name), class: node.state },
        h("header", null, h("strong", null, node.name), badge(node.state)),
        usage(node),
        h(
            "span.spread",
            null,
            h("span", null, use),
            h("span.quiet", null, count(node.jobs, "job")),
        ),
        h(
            "small",
            { class: !trouble(node) && "quiet" },
            prose(trouble(node)),
            " ",
            !trouble(node) && notes.filter(Boolean).join(" · "),
        ),
    );
}

/** @type {View<Machine[]>} */
export const nodes = {
    title: () => "Nodes",

    async load({ params }) {
        const nodes = await (large ? keep("nodes", 5 * SECOND, readAll) : readAll());
        large = nodes.length > LARGE_NODES;
        return nodes
            .filter(({ pool }) => !params.pool || pool === params.pool)
            .sort((a, b) => STATES.indexOf(a.state) - STATES.indexOf(b.state));
    },

    draw(all, route) {
        const { state = "", q = "", pool = "", after } = route.params,
            sought = q.toLowerCase();
        const states = [...new Set([...all.map(node => node.state), ...(state ? [state] : [])])];
        const found = all.filter(
            node =>
                (!state || node.state === state) &&
                `${node.name} ${node.gpu_model ?? ""}`.toLowerCase().includes(sought),
        );
        const first = Math.max(Number(after) || 0, 0),
            page = found.slice(first, first + PAGE_NODES);
        /** @param {string} name @param {string} label @returns {[string, Child]} */
        const option = (name, label) => [
            name,
            [
                label,
                h(
                    "span.quiet",
                    null,
                    number(all.filter(node => !name || node.state === name).length),
                ),
            ],
        ];
        return [
            heading(
                "Nodes",
                "Those that need attention come first",
                searchBox("Find nodes", route),
                poolMenu("All pools", pool),
                choice("State", "state", state, [
                    option("", "All"),
                    ...states.map(name => option(name, name[0].toUpperCase() + name.slice(1))),
                ]),
            ),
            page.length
                ? h("div.nodes", null, page.map(nodeCard))
                : card(
                      "",
                      null,
                      null,
                      all.length
                          ? empty(
                                "No node matches",
                                h("a", { href: link("nodes") }, "Show them all"),
                            )
                          : empty(
                                "No nodes yet",
                                prose(
                                    "Add one with `allot node add NAME`, and start `allot-executor` on it.",
                                ),
                            ),
                  ),
            found.length > PAGE_NODES &&
                pager(
                    `${number(first + 1)}–${number(first + page.length)} of ${count(found.length, "node")}`,
                    route,
                    first + PAGE_NODES < found.length ? first + PAGE_NODES : null,
                ),
        ];
    },
};
