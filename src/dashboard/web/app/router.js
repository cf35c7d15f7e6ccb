// Everything that chooses what is shown is in the address, as #/SECTION/ITEM?PARAMETERS.
import { address } from "./api.js";

/** @typedef {import("./api.js").Query} Query */

/** @param {string} text */
function decode(text) {
    try {
        return decodeURIComponent(text);
    } catch {
        return text;
    }
}

/** @returns {Route} */
export function currentRoute() {
    const [, section, item, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)/.exec(location.hash) ?? [];
    return {
        section: section || "overview",
        item: decode(item),
        params: Object.fromEntries(new URLSearchParams(query)),
    };
}

/**
 * A link to another view, in the same pool.
 * @param {string} section @param {string | number} item @param {Query} params
 */
export function link(section, item = "", params = {}) {
    const path = item ? `#/${section}/${encodeURIComponent(item)}` : `#/${section}`;
    return address(path, { pool: currentRoute().params.pool, ...params });
}

/**
 * A link to this view, with some parameters changed.
 * @param {Query} changes
 */
export function amended(changes) {
    const { section, item, params } = currentRoute();
    return link(section, item, { ...params, ...changes });
}

/**
 * Goes there without adding to the history, as typing should.
 * @param {Query} changes
 */
export function amend(changes) {
    location.replace(amended(changes));
}
