// One node's row of the timeline.
import { teamColour } from "../app/context.js";
import { h } from "../app/dom.js";
import { moment } from "../app/format.js";
import { badge, nodeLink, width } from "../app/parts.js";
import { link } from "../app/router.js";
import { point, pointer, stateOf, unpoint } from "./timeline_pointer.js";

/** @typedef {import("./timeline_layout.js").Piece} Piece */

/**
 * @typedef {object} Frame
 * @property {number} from
 * @property {number} to
 * @property {number} now
 * @property {number} rowHeight In pixels, as are the next two.
 * @property {number} rem
 * @property {number} width
 * @property {(bar: Bar) => boolean} isChosen
 */

/**
 * A style that places a period, or null if none of it shows.
 * @param {Frame} frame @param {number} from @param {number} to
 */
export function across(frame, from, to) {
    const length = frame.to - frame.from;
    return to >= frame.from && from <= frame.to
        ? {
              left: width((from - frame.from) / length),
              width: width((Math.min(to, frame.to) - Math.max(from, frame.from)) / length),
          }
        : null;
}

/** @param {Row} row @param {Piece} piece */
export const keyOf = (row, { bar, low }) =>
    `${row.name} ${bar.job} ${bar.attempt} ${bar.devices.length ? Math.floor(low) : ""}`;

/** @param {Frame} frame @param {Row} row @param {Piece} piece */
function drawPiece(frame, row, piece) {
    const { bar, low, high } = piece,
        key = keyOf(row, piece);
    const from = Math.max(piece.from, frame.from),
        to = Math.min(piece.to, frame.to);
    const place = {
        top: width(low / row.size),
        height: width((high - low) / row.size),
        ...teamColour(bar.budget),
    };
    const pixels = (frame.width * (to - from)) / (frame.to - frame.from);
    const labelled = pixels > 48 && (frame.rowHeight * (high - low)) / row.size >= 1.05 * frame.rem;
    const chosen = frame.isChosen(bar);
    const classes = [
        bar.kind,
        bar.allocated || "unallocated",
        chosen || "dimmed",
        bar.job === pointer.job && "pointed",
        bar.kind === "ended" && ["preempted", "drained"].includes(bar.outcome ?? "") && "cut",
    ];
    const describe = (/** @type {MouseEvent} */ event) => point(key, bar, event);
    const open =
        bar.kind === "live" &&
        !bar.outcome &&
        bar.end_ms &&
        bar.end_ms > to &&
        across(frame, to, bar.end_ms);
    return [
        open &&
            h("i.limit", {
                key: `${key} limit`,
                class: !chosen && "dimmed",
                style: { ...open, ...place },
            }),
        h(
            "a.bar",
            {
                key,
                href: link("jobs", bar.job),
                class: classes.filter(name => typeof name === "string").join(" "),
                style: {
                    ...across(frame, from, to),
                    ...place,
                    "--protected": width(((bar.protected_until_ms ?? 0) - from) / (to - from)),
                },
                tabindex: key === pointer.stop ? 0 : -1,
                "aria-label": `${bar.name}, job ${bar.job} of ${bar.budget}, ${stateOf(bar)} on ${row.name}`,
                "aria-describedby": key === pointer.key && "tip",
                onmouseenter: describe,
                onfocus: describe,
                onmouseleave: unpoint,
                onblur: unpoint,
            },
            labelled && h("span", null, bar.name, pixels > 200 && h("small", null, bar.budget)),
        ),
    ];
}

/**
 * What keeps work off the node, or off the picture.
 * @param {Frame} frame @param {Row} row
 */
function closures(frame, row) {
    const closed =
        !["up", "maintenance"].includes(row.state) &&
        across(frame, row.empty_by_ms ?? frame.now, frame.to);
    const cut = row.cut_ms && across(frame, frame.from, row.cut_ms);
    const label = row.empty_by_ms ? `empty by ${moment(row.empty_by_ms, frame.now)}` : row.state;
    return [
        !!cut &&
            h(
                "span.closure.unknown",
                { style: cut },
                h("span", null, "more jobs than can be shown"),
            ),
        closed &&
            h(
                "span.closure",
                { style: closed, title: row.reason },
                h("span", null, label, row.reason && `: ${row.reason}`),
            ),
    ];
}

/**
 * An outline, through which the jobs that run in it show.
 * @param {Frame} frame @param {Berth} berth
 */
function booking(frame, { booking, name, budget, reason, from_ms, until_ms }) {
    const place = across(frame, from_ms, until_ms);
    const label = budget
        ? `booked: ${name ?? booking}`
        : `maintenance${reason ? `: ${reason}` : ""}`;
    const period = `${moment(from_ms, frame.now)} to ${moment(until_ms, frame.now)}`;
    return (
        place &&
        h(
            budget ? "span.booked" : "span.closure",
            { key: booking, style: { ...place, ...teamColour(budget ?? "") } },
            h("span", { title: `${label}, ${period}` }, label, budget && h("small", null, budget)),
        )
    );
}

/** @param {Frame} frame @param {Row} row @param {Piece[]} pieces */
export const drawRow = (frame, row, pieces) =>
    h(
        "div.row",
        { key: row.name },
        h(
            "div.name",
            null,
            nodeLink(row.name),
            row.state !== "up"
                ? badge(row.state)
                : row.interruptible && h("small.quiet", null, "spot"),
        ),
        h(
            "div.lanes",
            null,
            closures(frame, row),
            row.bookings.map(berth => booking(frame, berth)),
            pieces.flatMap(piece => drawPiece(frame, row, piece)),
        ),
    );
