// Keeps the present view's data fresh, at a pace that the cluster can bear.
import { Failure } from "./api.js";
import { loadContext } from "./context.js";
import { redraw } from "./dom.js";

// Between two readings: at least this, and this many times what the last one took.
const PAUSE_MS = 700,
    PAUSE_FACTOR = 5,
    PAUSE_MAX_MS = 15_000;
// For what changes with no event, such as a node that has stopped answering.
const QUIET_MS = 30_000;

/**
 * `data` is the last that was read, and `route` is what it was read for.
 * @type {{view: View<any> | null, route: Route | null, data: unknown, failure: Failure | null}}
 */
export const shown = { view: null, route: null, data: null, failure: null };

/** @type {Route} */
let wanted;
let turn = 0,
    timer = 0,
    restAt = 0;
let busy = false,
    outdated = false;

/** @param {number} ms */
function readIn(ms) {
    clearTimeout(timer);
    timer = setTimeout(() => document.hidden || reload(), ms);
}

/** Reads at once, and overtakes any reading that is under way. */
export async function reload() {
    const mine = ++turn,
        began = performance.now(),
        route = wanted;
    clearTimeout(timer);
    busy = true;
    outdated = false;
    let data = null,
        failure = null;
    try {
        await loadContext(route);
        data = await shown.view?.load(route);
    } catch (error) {
        if (!(error instanceof Failure)) console.error(error);
        failure = error instanceof Failure ? error : new Failure(400, String(error));
    }
    if (mine !== turn) return;
    if (!failure?.passing) Object.assign(shown, { data, route });
    shown.failure = failure;
    busy = false;
    const took = performance.now() - began;
    const pause = Math.min(Math.max(PAUSE_MS, PAUSE_FACTOR * took), PAUSE_MAX_MS);
    restAt = performance.now() + pause;
    const quiet = (data && shown.view?.pace?.(data)) || QUIET_MS;
    readIn(failure?.passing ? 2 * PAUSE_MS : outdated ? pause : quiet);
    redraw();
}

/** Reads again once the pause is over. */
export function refresh() {
    if (!busy) readIn(restAt - performance.now());
    outdated = true;
}

/** @param {View<any>} view @param {Route} route @returns {boolean} Whether it is another page. */
export function show(view, route) {
    const moved = view !== shown.view || route.item !== wanted.item;
    if (moved) {
        shown.view?.leave?.();
        Object.assign(shown, { view, route, data: null, failure: null });
    }
    wanted = route;
    reload();
    redraw();
    return moved;
}
