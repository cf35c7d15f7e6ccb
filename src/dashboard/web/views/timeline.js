import { get } from "../app/api.js";
import { chart, ticksFor, timeScale } from "../app/charts.js";
import { context, isWithin, teamColour } from "../app/context.js";
import { h } from "../app/dom.js";
import { DAY, HOUR, MINUTE, count, moment, number } from "../app/format.js";
import { now } from "../app/live.js";
import {
    badge, card, choice, empty, heading, legendKey, nodeLink, pager, poolMenu, prose, searchBox, swatch,
    width,
} from "../app/parts.js";
import { amended, link } from "../app/router.js";
import { layOut } from "./timeline_layout.js";
import { onArrow, point, pointer, stateOf, tip, unpoint } from "./timeline_pointer.js";

/** @typedef {import("./timeline_layout.js").Piece} Piece */
/** @typedef {{timeline: Timeline, span: string}} Data */

/**
 * @typedef {object} Frame
 * @property {number} from
 * @property {number} to
 * @property {number} now
 * @property {number} rowHeight In pixels, as is the next.
 * @property {number} width
 * @property {(bar: Bar) => boolean} isChosen
 */

const SPANS = new Map([
    ["5m", 5 * MINUTE], ["15m", 15 * MINUTE], ["1h", HOUR], ["6h", 6 * HOUR], ["24h", DAY], ["7d", 7 * DAY],
]);
const PAST = 0.55; // Of the span.
const PAGE_NODES = 32;

/**
 * The shortest that shows all of a young pool's past; 24h for any other.
 * @param {number} age
 */
const spanFor = age => [...SPANS].find(([, ms]) => ms <= DAY && PAST * ms > age)?.[0] ?? "24h";

/**
 * A style that places a period, or null if none of it shows.
 * @param {Frame} frame @param {number} from @param {number} to
 */
function across(frame, from, to) {
    const length = frame.to - frame.from;
    return to >= frame.from && from <= frame.to ? {
        left: width((from - frame.from) / length),
        width: width((Math.min(to, frame.to) - Math.max(from, frame.from)) / length),
    } : null;
}

/** @param {Row} row @param {Piece} piece */
const keyOf = (row, { bar, low }) => `${row.name} ${bar.job} ${bar.attempt} ${bar.devices.length ? Math.floor(low) : ""}`;

/** @param {Frame} frame @param {Row} row @param {Piece} piece */
function drawPiece(frame, row, piece) {
    const { bar, low, high } = piece, key = keyOf(row, piece);
    const from = Math.max(piece.from, frame.from), to = Math.min(piece.to, frame.to);
    const place = { top: width(low / row.size), height: width((high - low) / row.size), ...teamColour(bar.budget) };
    const pixels = frame.width * (to - from) / (frame.to - frame.from);
    const labelled = pixels > 48 && frame.rowHeight * (high - low) / row.size >= 15;
    const chosen = frame.isChosen(bar);
    const classes = [bar.kind, bar.allocated || "unallocated", chosen || "dimmed", bar.job === pointer.job && "pointed",
                     bar.kind === "ended" && ["preempted", "drained"].includes(bar.outcome ?? "") && "cut"];
    const describe = (/** @type {MouseEvent} */ event) => point(key, bar, event);
    const open = bar.kind === "live" && !bar.outcome && bar.end_ms && bar.end_ms > to &&
        across(frame, to, bar.end_ms);
    return [
        open && h("i.limit", { key: `${key} limit`, class: !chosen && "dimmed", style: { ...open, ...place } }),
        h("a.bar", {
            key, href: link("jobs", bar.job), class: classes.filter(name => typeof name === "string").join(" "),
            style: { ...across(frame, from, to), ...place,
                     "--protected": width(((bar.protected_until_ms ?? 0) - from) / (to - from)) },
            tabindex: key === pointer.stop ? 0 : -1,
            "aria-label": `${bar.name}, job ${bar.job} of ${bar.budget}, ${stateOf(bar)} on ${row.name}`,
            "aria-describedby": key === pointer.key && "tip",
            onmouseenter: describe, onfocus: describe, onmouseleave: unpoint, onblur: unpoint,
        }, labelled && h("span", null, bar.name, pixels > 200 && h("small", null, bar.budget))),
    ];
}

/**
 * What keeps work off the node, or off the picture.
 * @param {Frame} frame @param {Row} row
 */
function closures(frame, row) {
    const closed = !["up", "maintenance"].includes(row.state) && across(frame, row.empty_by_ms ?? frame.now, frame.to);
    const cut = row.cut_ms && across(frame, frame.from, row.cut_ms);
    const label = row.empty_by_ms ? `empty by ${moment(row.empty_by_ms, frame.now)}` : row.state;
    return [
        !!cut && h("span.closure.unknown", { style: cut }, h("span", null, "more jobs than can be shown")),
        closed && h("span.closure", { style: closed, title: row.reason },
                    h("span", null, label, row.reason && `: ${row.reason}`)),
    ];
}

/**
 * Jobs are drawn over a booking, and its label over them.
 * @param {Frame} frame @param {Berth} berth
 */
function booking(frame, { booking, name, budget, reason, from_ms, until_ms }) {
    const place = across(frame, from_ms, until_ms);
    const label = budget ? `booked: ${name ?? booking}` : `maintenance${reason ? `: ${reason}` : ""}`;
    const period = `${moment(from_ms, frame.now)} to ${moment(until_ms, frame.now)}`;
    return place && h(budget ? "span.booked" : "span.closure",
        { key: booking, style: { ...place, ...teamColour(budget ?? "") } },
        h("span", { title: `${label}, ${period}` }, label, budget && h("small", null, budget)));
}

/** @param {Frame} frame */
const axis = ({ from, to }) => chart("The time axis", `${from} ${to}`, () => ({
    type: "line",
    data: { datasets: [] },
    options: {
        events: [],
        layout: { autoPadding: false },
        scales: {
            x: {
                ...timeScale(from, to, { padding: -4 }), position: "top",
                // The rows below share its scale, so it must span the whole width.
                afterFit: (/** @type {import("chart.js").Scale} */ scale) =>
                    Object.assign(scale, { paddingLeft: 0, paddingRight: 0, height: scale.chart.height / 2 }),
            },
            y: { display: false },
        },
    },
}));

/** @param {Timeline} timeline @param {string} span @param {Route} route @returns {Frame} */
function frameOf(timeline, span, { params }) {
    const length = SPANS.get(span) ?? DAY;
    // It moves in steps of about a pixel.
    const present = Math.ceil(now() / (length / 1500)) * (length / 1500);
    const from = Math.max(present - PAST * length, (timeline.began_ms ?? 0) - length / 50);
    return {
        from, to: from + length, now: present,
        rowHeight: Math.round(Math.min(Math.max((innerHeight - 280) / timeline.nodes.length, 36), 128)),
        width: document.querySelector(".lanes")?.clientWidth ?? innerWidth - 180,
        isChosen: bar => (!params.budget || isWithin(bar.budget, params.budget)) &&
            (!params.job || bar.job === Number(params.job)),
    };
}

/** @param {Timeline} timeline @param {Frame} frame */
function plot(timeline, frame) {
    const rows = timeline.nodes.map(row => ({
        row, pieces: layOut(row, frame.now).filter(({ from, to }) => across(frame, from, to)),
    }));
    const keyed = new Map(rows.flatMap(({ row, pieces }) =>
        pieces.map(piece => [keyOf(row, piece), { bar: piece.bar, node: row.name }])));
    if (!keyed.has(pointer.stop))
        [pointer.stop] = keyed.keys();
    const described = keyed.get(pointer.key);
    if (!described)
        pointer.job = 0;
    const style = { "--now": width((frame.now - frame.from) / (frame.to - frame.from)), "--row": `${frame.rowHeight}px` };
    return h("div.plot", { style, onkeydown: onArrow },
        h("div.axis", null, axis(frame), h("span.now", null, "now")),
        h("div.gridlines", null, ticksFor(frame.from, frame.to, frame.width).map(
            ({ value }) => h("i", { style: across(frame, value, value) ?? {} }))),
        rows.map(({ row, pieces }) => h("div.row", { key: row.name },
            h("div.name", null, nodeLink(row.name), row.state !== "up" ? badge(row.state) : row.interruptible && h("small.quiet", null, "spot")),
            h("div.lanes", null, closures(frame, row), row.bookings.map(berth => booking(frame, berth)), pieces.flatMap(piece => drawPiece(frame, row, piece))))),
        h("div.future"),
        described && tip(described.bar, described.node));
}

/** @param {Route} route */
const legend = ({ params }) => h("header", null,
    h("div.legend.teams", { role: "group", "aria-label": "Pick out a budget" },
        context.teams.map(team => h("a.key", {
            href: amended({ budget: params.budget !== team && team, job: null }),
            "aria-current": params.budget === team && "true",
        }, swatch(team), team)),
        params.job && h("a.key", { href: amended({ job: null }), "aria-current": "true" }, `job ${params.job} ×`)),
    h("div.legend.neutral", null,
        legendKey("solid", "Protected"), legendKey("tint", "Preemptible"), legendKey("hatched", "Unallocated"),
        legendKey("tint cut", "Preempted"), legendKey("promised", "Promised"), legendKey("booked", "Booked"), legendKey("closure", "Out of service")));

/** @type {View<Data>} */
export const timeline = {
    title: () => "Timeline",
    leave: unpoint,

    async load({ params }) {
        const asked = SPANS.get(params.span ?? "");
        /** @type {Timeline} */
        const timeline = await get("/v1/timeline", {
            pool: context.pool, since_ms: Math.floor(now() - PAST * (asked ?? DAY)), search: params.q,
            after: params.after, limit: PAGE_NODES,
        });
        return { timeline, span: asked && params.span || spanFor(now() - (timeline.began_ms ?? now())) };
    },

    draw({ timeline, span }, route) {
        const { nodes, skipped, matching, next } = timeline;
        return [
            heading("Timeline", "Each node's past, and what is settled of its future",
                searchBox("Find nodes", route), poolMenu(),
                choice("Span", "span", span, [...SPANS.keys()].map(name => [name, name]))),
            card("timeline", null, null, nodes.length ? [
                legend(route),
                plot(timeline, frameOf(timeline, span, route)),
                nodes.length < matching && pager(
                    `${number(skipped + 1)}–${number(skipped + nodes.length)} of ${count(matching, "node")}`,
                    route, next),
            ] : route.params.q || route.params.after
                ? empty("No node matches", h("a", { href: link("timeline") }, "Show them all"))
                : empty("This pool has no nodes", prose("Add one with `allot node add NAME`."))),
        ];
    },
};
