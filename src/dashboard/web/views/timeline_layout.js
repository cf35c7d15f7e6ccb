// Where each bar lies across its node's row, in the pool's unit.

/**
 * A bar has a piece for each run of neighbouring GPUs.
 * @typedef {{bar: Bar, from: number, to: number, low: number, high: number}} Piece
 */

const ROUNDING = 1e-6;

/**
 * How far a bar is known to reach.
 * @param {Bar} bar @param {number} now
 */
export function reach(bar, now) {
    if (bar.kind === "ended" || bar.outcome) return bar.end_ms ?? now;
    return Math.max(bar.protected_until_ms ?? 0, bar.start_ms, now);
}

/** @param {number[]} devices @returns {number[][]} The bounds of each run. */
function runsOf(devices) {
    /** @type {number[][]} */
    const runs = [];
    for (const device of [...devices].sort((a, b) => a - b)) {
        const last = runs[runs.length - 1];
        if (last?.[1] === device) last[1]++;
        else runs.push([device, device + 1]);
    }
    return runs;
}

/**
 * The lowest room between the bounds that no piece takes at the same time; failing that, the top.
 * @param {Piece[]} pieces @param {number} from @param {number} to @param {number} size
 * @param {number[]} bounds
 */
function firstFit(pieces, from, to, size, [low, high]) {
    const others = pieces.filter(other => other.from < to && other.to > from && other.high > low);
    for (const other of others.sort((a, b) => a.low - b.low)) {
        if (other.low + ROUNDING >= low + size) break;
        low = Math.max(low, other.high);
    }
    low = Math.max(Math.min(low, high - size), 0);
    return [low, low + size];
}

/** @param {Row} row @param {number} now @returns {Piece[]} In order of their starts. */
export function layOut(row, now) {
    /** @type {Piece[]} */
    const pieces = [];
    for (const bar of [...row.bars].sort((a, b) => a.start_ms - b.start_ms || a.job - b.job)) {
        const from = bar.start_ms,
            to = reach(bar, now),
            runs = runsOf(bar.devices);
        const whole = bar.devices.length && bar.size >= 1;
        const places = whole
            ? runs
            : [firstFit(pieces, from, to + 1, bar.size, runs[0] ?? [0, row.size])];
        pieces.push(...places.map(([low, high]) => ({ bar, from, to, low, high })));
    }
    return pieces;
}

/**
 * Leaves out each ended piece that would be hidden behind an earlier one of its budget.
 * @param {Piece[]} pieces In order of their starts.
 * @param {number} leastMs What the narrowest piece covers, as it is drawn.
 */
export function thinOut(pieces, leastMs) {
    /** @type {Map<string, number>} */
    const covered = new Map();
    return pieces.filter(({ bar, from, to, low, high }) => {
        const lane = `${low} ${high} ${bar.budget}`;
        if (bar.kind === "ended" && to <= (covered.get(lane) ?? 0)) return false;
        covered.set(lane, Math.max(to, from + leastMs));
        return true;
    });
}
