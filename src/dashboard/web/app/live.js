// The event stream: when to read again, whether the page is stale, and the cluster's time.
import { forget, get, reading } from "./api.js";
import { redraw } from "./dom.js";
import { moveOn } from "./failover.js";

// A `status` comes every 5 s.
const SILENCE_MS = 12_000;
// An election or a reconnection that is quicker than this is not worth a notice.
const GRACE_MS = 1500;
const RETRY_MS = 1000;

/** @type {Status | null} */
let status = null;
/** @type {EventSource | null} */
let stream = null;
let connected = false;
let openedAt = 0,
    heardAt = 0,
    goodAt = performance.now();
let offset = Date.now() - performance.now();
let onChange = () => {};

const isGood = () => connected && !!status?.ready;

/** @returns {"connecting" | "live" | "no-quorum" | "cut-off"} */
export function condition() {
    if (isGood() || performance.now() - goodAt < GRACE_MS) return status ? "live" : "connecting";
    return connected ? "no-quorum" : "cut-off";
}

export const isStale = () => !["live", "connecting"].includes(condition());

/** Cluster time. It stands still while the page is stale, so that no bar grows on a guess. */
export const now = () => Math.round(offset + (isStale() ? goodAt : performance.now()));

/** @param {() => void} update */
function transition(update) {
    const was = isGood();
    update();
    if (was || isGood()) goodAt = performance.now();
    reading.stale = connected && !status?.ready;
    redraw();
}

/** @param {MessageEvent} event */
function onStatus(event) {
    /** @type {Status} */
    const next = JSON.parse(event.data);
    const changed = !connected || next.leader !== status?.leader || next.ready !== status?.ready;
    heardAt = performance.now();
    if (next.ready) offset = next.now_ms - heardAt;
    transition(() => {
        status = next;
        connected = true;
    });
    if (changed) onSettings();
}

function onSettings() {
    forget();
    onChange();
}

function close() {
    stream?.close();
    stream = null;
    transition(() => (connected = false));
}

// A new stream need not resume, since its first `status` has everything read again.
function open() {
    openedAt = heardAt = performance.now();
    stream = new EventSource("/v1/events");
    stream.addEventListener("status", onStatus);
    for (const kind of ["job", "node", "change"]) stream.addEventListener(kind, () => onChange());
    for (const kind of ["budget", "pool", "reset"]) stream.addEventListener(kind, onSettings);
    stream.onerror = () => {
        const refused = stream?.readyState === EventSource.CLOSED;
        close();
        // A stream does not say why it was refused. If the session has ended, this finds out.
        if (refused) get("/v1/session").catch(() => {});
    };
}

function tend() {
    // Browsers allow six connections to a server, which hidden tabs would use up.
    if (document.hidden) {
        if (stream) close();
        return;
    }
    if (stream && performance.now() - heardAt > SILENCE_MS) {
        close();
        goodAt = Math.min(goodAt, heardAt);
    }
    if (!stream && performance.now() - openedAt >= RETRY_MS) open();
    if (isStale()) moveOn();
}

/** @param {() => void} changed Called when the views may be out of date. */
export function goLive(changed) {
    onChange = changed;
    goodAt = performance.now();
    open();
    setInterval(tend, RETRY_MS / 2);
    document.addEventListener("visibilitychange", () => {
        if (document.hidden || stream) return;
        goodAt = performance.now();
        open();
    });
}
