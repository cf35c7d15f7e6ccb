// Numbers and times for people. Times are in the browser's zone.

export const SECOND = 1000,
    MINUTE = 60 * SECOND,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR;

const numbers = [0, 1, 2, 3].map(
    digits => new Intl.NumberFormat("en", { maximumFractionDigits: digits }),
);

/** @param {number} value @param {number} digits At most so many after the point. */
export const number = (value, digits = 2) => numbers[digits].format(value);

/**
 * About three figures, however small it is.
 * @param {number} value
 */
export const rough = value =>
    number(value, Math.abs(value) < 1 ? 2 : Math.abs(value) < 100 ? 1 : 0);

/** @param {number} fraction */
export const percent = (fraction, digits = 0) => `${number(100 * fraction, digits)}%`;

/** @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} mib */
export const memory = mib => (mib < 1024 ? `${number(mib)} MiB` : `${rough(mib / 1024)} GiB`);

/**
 * A message of the server's, as a sentence.
 * @param {string} text
 */
export const sentence = text =>
    text.replace(/^[a-z](?=[a-z]*[ ,])/, first => first.toUpperCase()) +
    (/[.?!]$/.test(text) ? "" : ".");

/** @param {string} label */
export const words = label => label.replaceAll("_", " ");

/**
 * Its two largest units, as "1h 30m".
 * @param {number} ms
 */
export function duration(ms) {
    if (ms > 0 && ms < SECOND) return "<1s";
    /** @type {[number, string][]} */
    const units = [
        [DAY, "d"],
        [HOUR, "h"],
        [MINUTE, "m"],
        [SECOND, "s"],
    ];
    const first = units.findIndex(([size]) => ms >= size);
    if (first < 0) return "0s";
    const [[size, name], [smaller, smallerName] = [Infinity, ""]] = units.slice(first);
    const rest = Math.floor((ms % size) / smaller);
    return `${Math.floor(ms / size)}${name}${rest ? ` ${rest}${smallerName}` : ""}`;
}

/** @param {Intl.DateTimeFormatOptions} options */
const dates = options => new Intl.DateTimeFormat("en-GB", options);
const minutes = dates({ hour: "2-digit", minute: "2-digit" });
const seconds = dates({ hour: "2-digit", minute: "2-digit", second: "2-digit" });
const days = dates({ day: "numeric", month: "short" });
const whole = dates({ dateStyle: "medium", timeStyle: "long" });

/** @param {number} ms */
export const clock = (ms, exact = false) => (exact ? seconds : minutes).format(ms);

/** @param {number} ms */
export const day = ms => days.format(ms);

/**
 * With its year and its zone.
 * @param {number} ms
 */
export const instant = ms => whole.format(ms);

/**
 * With the day only if that is not today.
 * @param {number} ms @param {number} now
 */
export function moment(ms, now, exact = false) {
    const today = new Date(ms).toDateString() === new Date(now).toDateString();
    return today ? clock(ms, exact) : `${day(ms)}, ${clock(ms, exact)}`;
}

/** @param {number} ms @param {number} now */
export function relative(ms, now) {
    if (Math.abs(ms - now) < SECOND) return "now";
    return ms > now ? `in ${duration(ms - now)}` : `${duration(now - ms)} ago`;
}

const STEPS = [
    ...[5, 10, 15, 30].map(n => n * SECOND),
    ...[1, 2, 5, 10, 15, 30].map(n => n * MINUTE),
    ...[1, 2, 3, 6, 12].map(n => n * HOUR),
    ...[1, 2, 4, 7, 14].map(n => n * DAY),
];

/**
 * Round local times for an axis, and what to call each.
 * @param {number} from @param {number} to @param {number} most
 */
export function timeTicks(from, to, most) {
    const step = STEPS.find(size => (to - from) / size <= most) ?? 30 * DAY;
    const zone = (/** @type {number} */ ms) => new Date(ms).getTimezoneOffset() * MINUTE;
    const ticks = [];
    for (
        let local = Math.ceil((from - zone(from)) / step) * step;
        local + zone(to) <= to;
        local += step
    ) {
        const value = local + zone(local + zone(from));
        ticks.push({ value, label: local % DAY ? clock(value, step < MINUTE) : day(value) });
    }
    return ticks;
}
