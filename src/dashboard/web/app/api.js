// Requests to the replica that served the page.

const TIMEOUT_MS = 20_000;

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

export class Failure extends Error {
    /** @param {number} status 0 if there was no answer. @param {string} message */
    constructor(status, message) {
        super(message);
        this.status = status;
    }

    /** Whether the same request may work later. */
    get passing() {
        return this.status === 0 || this.status === 429 || this.status >= 500;
    }
}

/** Without a quorum, reads ask for what this replica last knew. */
export const reading = { stale: false };

/** @param {string} path @param {Query} query What is empty is left out. */
export function address(path, query = {}) {
    const pairs = Object.entries(query).filter(([, value]) => value || value === 0);
    const text = new URLSearchParams(
        pairs.map(([name, value]) => [name, String(value)]),
    ).toString();
    return text ? `${path}?${text}` : path;
}

/** @param {string} url @param {RequestInit} options @returns {Promise<any>} */
async function call(url, options = {}) {
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), TIMEOUT_MS);
    let response, text;
    try {
        response = await fetch(url, { ...options, signal: abort.signal });
        text = await response.text();
    } catch {
        throw new Failure(0, "the replica did not answer");
    } finally {
        clearTimeout(timer);
    }
    // The server then answers with the page that says how to sign in.
    if (response.status === 401) location.reload();
    const body =
        text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : {};
    if (!response.ok)
        throw new Failure(
            response.status,
            body.error?.message ?? `the answer was ${response.status}`,
        );
    return body;
}

/** @param {string} path @param {Query} [query] */
export function get(path, query) {
    return call(address(path, { stale: reading.stale, ...query }));
}

/** @param {string} path @param {object} body @param {Record<string, string>} headers */
export function post(path, body = {}, headers = {}) {
    return call(path, {
        method: "POST",
        headers: { "Content-Type": "application/json", ...headers },
        body: JSON.stringify(body),
    });
}

/**
 * A write that is tried again through a failover, and happens once.
 * @param {string} path @param {object} [body] @returns {Promise<Receipt>}
 */
export async function change(path, body) {
    const key = `web-${Date.now()}-${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
    for (let tries = 1; ; tries++) {
        try {
            return await post(path, body, { "Idempotency-Key": key });
        } catch (failure) {
            if (!(failure instanceof Failure && failure.passing)) throw failure;
            if (tries === 3)
                throw new Failure(0, `${failure.message}, so this may or may not have happened`);
            await new Promise(resolve => setTimeout(resolve, 1000));
        }
    }
}

export async function signOut() {
    await call("/v1/session", { method: "DELETE" });
    location.reload();
}

/** @type {Map<string, {until: number, answer: Promise<any>}>} */
const kept = new Map();

/**
 * For what is costly to answer and slow to change: the last answer under this name, while it is
 * young. One that took long is kept for longer.
 * @template T
 * @param {string} name @param {number} ms @param {() => Promise<T>} ask @returns {Promise<T>}
 */
export function keep(name, ms, ask) {
    const began = performance.now();
    for (const [other, { until }] of kept) if (until < began) kept.delete(other);
    let entry = kept.get(name);
    if (!entry) {
        const fresh = (entry = { until: Infinity, answer: ask() });
        fresh.answer.then(
            () => (fresh.until = began + ms + 50 * (performance.now() - began)),
            () => kept.delete(name),
        );
        kept.set(name, fresh);
    }
    return entry.answer;
}

export function forget() {
    kept.clear();
}
