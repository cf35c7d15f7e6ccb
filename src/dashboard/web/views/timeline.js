import { get } from "../app/api.js";
import { chart, remPixels, ticksFor, timeScale } from "../app/charts.js";
import { context, isWithin } from "../app/context.js";
import { h } from "../app/dom.js";
import { DAY, HOUR, MINUTE, count, number } from "../app/format.js";
import { now } from "../app/live.js";
import {
    card,
    choice,
    empty,
    heading,
    legendKey,
    pager,
    poolMenu,
    prose,
    searchBox,
    swatch,
    width,
} from "../app/parts.js";
import { amended, link } from "../app/router.js";
import { layOut, thinOut } from "./timeline_layout.js";
import { onArrow, pointer, tip, unpoint } from "./timeline_pointer.js";
import { across, drawRow, keyOf } from "./timeline_row.js";

/** @typedef {import("./timeline_row.js").Frame} Frame */
/** @typedef {{timeline: Timeline, span: string}} Data */

const SPANS = new Map([
    ["5m", 5 * MINUTE],
    ["15m", 15 * MINUTE],
    ["1h", HOUR],
    ["6h", 6 * HOUR],
    ["24h", DAY],
    ["7d", 7 * DAY],
]);
const PAST = 0.55; // Of the span.
const BAR_PIXELS = 3; // The least that timeline.css draws.
const PAGE_NODES = 32;

/**
 * The shortest that shows all of a young pool's past; 24h for any other.
 * @param {number} age
 */
const spanFor = age => [...SPANS].find(([, ms]) => ms <= DAY && PAST * ms > age)?.[0] ?? "24h";

/** @param {Frame} frame */
const axis = ({ from, to }) =>
    chart("The time axis", `${from} ${to}`, () => ({
        type: "line",
        data: { datasets: [] },
        options: {
            events: [],
            layout: { autoPadding: false },
            scales: {
                x: {
                    ...timeScale(from, to, { padding: -4 }),
                    position: "top",
                    // The rows below share its scale, so it must span the whole width.
                    afterFit: (/** @type {import("chart.js").Scale} */ scale) =>
                        Object.assign(scale, {
                            paddingLeft: 0,
                            paddingRight: 0,
                            height: scale.chart.height / 2,
                        }),
                },
                y: { display: false },
            },
        },
    }));

/** @param {Timeline} timeline @param {string} span @param {Route} route @returns {Frame} */
function frameOf(timeline, span, { params }) {
    const length = SPANS.get(span) ?? DAY;
    const rem = remPixels();
    // It moves in steps of about a pixel.
    const present = Math.ceil(now() / (length / 1500)) * (length / 1500);
    const from = Math.max(present - PAST * length, (timeline.began_ms ?? 0) - length / 50);
    return {
        from,
        to: from + length,
        now: present,
        rem,
        rowHeight: Math.floor(
            Math.min(
                Math.max((innerHeight - 20 * rem) / timeline.nodes.length, 2.6 * rem),
                9 * rem,
            ),
        ),
        width: document.querySelector(".lanes")?.clientWidth ?? innerWidth - 180,
        isChosen: bar =>
            (!params.budget || isWithin(bar.budget, params.budget)) &&
            (!params.job || bar.job === Number(params.job)),
    };
}

/** @param {Timeline} timeline @param {Frame} frame */
function plot(timeline, frame) {
    const rows = timeline.nodes.map(row => ({
        row,
        pieces: thinOut(
            layOut(row, frame.now).filter(({ from, to }) => to >= frame.from && from <= frame.to),
            (BAR_PIXELS * (frame.to - frame.from)) / frame.width,
        ),
    }));
    const keyed = new Map(
        rows.flatMap(({ row, pieces }) =>
            pieces.map(piece => [keyOf(row, piece), { bar: piece.bar, node: row.name }]),
        ),
    );
    if (!keyed.has(pointer.stop)) [pointer.stop] = keyed.keys();
    const described = keyed.get(pointer.key);
    if (!described) pointer.job = 0;
    // On the plot itself, each change of this would restyle every bar.
    const style = { "--now": width((frame.now - frame.from) / (frame.to - frame.from)) };
    return h(
        "div.plot",
        { style: { "--row": `${frame.rowHeight}px` }, onkeydown: onArrow },
        h("div.axis", null, axis(frame), h("span.now", { style }, "now")),
        h(
            "div.gridlines",
            { style },
            ticksFor(frame.from, frame.to, frame.width).map(({ value }) =>
                h("i", { style: across(frame, value, value) ?? {} }),
            ),
        ),
        rows.map(({ row, pieces }) => drawRow(frame, row, pieces)),
        h("div.future", { style }),
        described && tip(described.bar, described.node),
    );
}

/** @param {Route} route */
const legend = ({ params }) =>
    h(
        "header",
        null,
        h(
            "div.legend.teams",
            { role: "group", "aria-label": "Pick out a budget" },
            context.teams.map(team =>
                h(
                    "a.key",
                    {
                        href: amended({ budget: params.budget !== team && team, job: null }),
                        "aria-current": params.budget === team && "true",
                    },
                    swatch(team),
                    team,
                ),
            ),
            context.moreTeams && h("span.key", null, swatch(""), "others"),
            params.job &&
                h(
                    "a.key",
                    { href: amended({ job: null }), "aria-current": "true" },
                    `job ${params.job} ×`,
                ),
        ),
        h(
            "div.legend.neutral",
            null,
            legendKey("solid", "Protected"),
            legendKey("tint", "Preemptible"),
            legendKey("hatched", "Unallocated"),
            legendKey("tint cut", "Preempted"),
            legendKey("promised", "Promised"),
            legendKey("booked", "Booked"),
            legendKey("closure", "Out of service"),
        ),
    );

/** @type {View<Data>} */
export const timeline = {
    title: () => "Timeline",
    leave: unpoint,

    async load({ params }) {
        const asked = SPANS.get(params.span ?? "");
        /** @type {Timeline} */
        const timeline = await get("/v1/timeline", {
            pool: context.pool,
            since_ms: Math.floor(now() - PAST * (asked ?? DAY)),
            search: params.q,
            after: params.after,
            limit: PAGE_NODES,
        });
        return {
            timeline,
            span: (asked && params.span) || spanFor(now() - (timeline.began_ms ?? now())),
        };
    },

    draw({ timeline, span }, route) {
        const { nodes, skipped, matching, next } = timeline;
        return [
            heading(
                "Timeline",
                "Each node's past, and what is settled of its future",
                searchBox("Find nodes", route),
                poolMenu(),
                choice(
                    "Span",
                    "span",
                    span,
                    [...SPANS.keys()].map(name => [name, name]),
                ),
            ),
            card(
                "timeline",
                null,
                null,
                nodes.length
                    ? [
                          legend(route),
                          plot(timeline, frameOf(timeline, span, route)),
                          nodes.length < matching &&
                              pager(
                                  `${number(skipped + 1)}–${number(skipped + nodes.length)} of ${count(matching, "node")}`,
                                  route,
                                  next,
                              ),
                      ]
                    : route.params.q || route.params.after
                      ? empty(
                            "No node matches",
                            h("a", { href: link("timeline") }, "Show them all"),
                        )
                      : empty(
                            "This pool has no nodes",
                            prose("Add one with `allot node add NAME`."),
                        ),
            ),
        ];
    },
};
