// Takes the page to another replica when the one that served it is dead or cut off.
import { address, post } from "./api.js";

const PROBE_MS = 2000;

/** @type {string[]} */
let others = [];
let code = "";
let probing = false;

/** @param {Session} session */
export function noteReplicas(session) {
    others = session.replicas.flatMap(({ name, http }) =>
        http && name !== session.replica ? [http] : [],
    );
    // The cookie may not go to another host, so the way in there is fetched while it can be.
    if (!code && others.length)
        post("/v1/session/standby").then(
            answer => (code = answer.code),
            () => {},
        );
}

/** @param {string} base */
async function isReady(base) {
    const abort = new AbortController();
    setTimeout(() => abort.abort(), PROBE_MS);
    const options = { signal: abort.signal, cache: /** @type {const} */ ("no-store") };
    return fetch(`${base}/readyz`, options).then(
        response => response.ok,
        () => false,
    );
}

/** Call while the page is stale. It stays where it is unless another replica is doing better. */
export async function moveOn() {
    if (probing || !others.length) return;
    probing = true;
    const ready = await Promise.all(others.map(isReady));
    const base = others[ready.indexOf(true)];
    if (base && !(await isReady("")))
        location.replace(address(`${base}/signin`, { code, next: `/${location.hash}` }));
    setTimeout(() => (probing = false), PROBE_MS);
}
