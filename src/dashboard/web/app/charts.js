// Chart.js, in the page's colours.
import { h } from "./dom.js";
import { moment, number, timeTicks } from "./format.js";

/** @typedef {import("chart.js").ChartConfiguration<any, any>} Configuration */

const TICK_PIXELS = 95;

/** @type {Map<HTMLCanvasElement, {chart: import("chart.js").Chart, version: unknown, theme: unknown}>} */
const charts = new Map();

/** @param {string} name Of a colour in base.css. */
export const colour = name =>
    getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/**
 * Stripes, which mean unallocated everywhere on the page.
 * @param {string} name
 */
export function hatching(name) {
    const tile = document.createElement("canvas");
    tile.width = tile.height = 6;
    const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
    pen.fillStyle = `${colour(name)}30`;
    pen.fillRect(0, 0, 6, 6);
    pen.strokeStyle = `${colour(name)}b0`;
    pen.stroke(new Path2D("M-1 1l2-2M0 6l6-6M5 7l2-2"));
    return pen.createPattern(tile, "repeat") ?? colour(name);
}

export const remPixels = () => parseFloat(getComputedStyle(document.documentElement).fontSize);

function applyTheme() {
    const { defaults } = Chart;
    defaults.animation = false;
    defaults.maintainAspectRatio = false;
    defaults.color = colour("quiet");
    defaults.borderColor = colour("grid");
    defaults.font.family = getComputedStyle(document.body).fontFamily;
    defaults.font.size = 0.8 * remPixels();
    defaults.plugins.legend.display = false;
    Object.assign(defaults.plugins.tooltip, {
        backgroundColor: colour("ink"),
        titleColor: colour("surface"),
        bodyColor: colour("surface"),
        displayColors: false,
        padding: 10,
    });
}

/**
 * @param {string} description For those who cannot see it.
 * @param {unknown} version It is drawn again only when this or the theme changes.
 * @param {() => Configuration} configure
 */
export function chart(description, version, configure) {
    /** @param {HTMLCanvasElement} canvas */
    const hook = canvas => {
        const { theme } = document.documentElement.dataset;
        const old = charts.get(canvas);
        if (old && old.version === version && old.theme === theme) return;
        applyTheme();
        const configuration = configure();
        if (old && old.theme === theme) {
            Object.assign(old.chart, { data: configuration.data, options: configuration.options });
            old.chart.update();
            old.version = version;
        } else {
            old?.chart.destroy();
            charts.set(canvas, { chart: new Chart(canvas, configuration), version, theme });
        }
    };
    return h("div.chart", null, h("canvas", { role: "img", "aria-label": description, hook }));
}

/** Frees the charts that have left the page. */
export function sweepCharts() {
    for (const [canvas, { chart }] of charts)
        if (!canvas.isConnected) {
            chart.destroy();
            charts.delete(canvas);
        }
}

/**
 * The ticks of a time axis this wide.
 * @param {number} min @param {number} max @param {number} pixels
 */
export const ticksFor = (min, max, pixels) => {
    const margin = ((max - min) * TICK_PIXELS) / 4 / pixels; // For half a label.
    return timeTicks(min + margin, max - margin, Math.max(pixels / TICK_PIXELS, 3));
};

/** @param {number} min @param {number} max @param {object} look Options for its ticks. */
export function timeScale(min, max, look = {}) {
    /** @type {ReturnType<typeof timeTicks>} */
    let ticks = [];
    return {
        type: "linear",
        min,
        max,
        grid: { display: false, drawBorder: false },
        afterBuildTicks(/** @type {import("chart.js").Scale} */ scale) {
            ticks = ticksFor(min, max, scale.chart.width);
            scale.ticks = ticks.map(({ value }) => ({ value }));
        },
        ticks: {
            autoSkip: false,
            maxRotation: 0,
            ...look,
            callback: (/** @type {number} */ at) => ticks.find(({ value }) => value === at)?.label,
        },
    };
}

/**
 * Levels over time, from zero.
 * @param {Point[]} points
 * @param {({label: string, value: (point: Point) => number} & Record<string, unknown>)[]} series
 * @returns {Configuration}
 */
export function levels(points, series) {
    const from = points[0].at_ms,
        to = points[points.length - 1].at_ms;
    return {
        type: "line",
        data: {
            datasets: series.map(({ value, ...look }) => ({
                data: points.map(point => ({ x: point.at_ms, y: value(point) })),
                stepped: "before",
                pointRadius: 0,
                pointHoverRadius: 3,
                borderWidth: 1.5,
                ...look,
            })),
        },
        options: {
            parsing: false,
            interaction: { mode: "index", intersect: false },
            scales: {
                x: timeScale(from, to),
                y: {
                    stacked: true,
                    min: 0,
                    suggestedMax: 1,
                    grid: { drawBorder: false, tickLength: 0 },
                    ticks: { maxTicksLimit: 6, precision: 0, padding: 8 },
                },
            },
            plugins: {
                tooltip: {
                    callbacks: {
                        title: (/** @type {any[]} */ [item]) => moment(item.parsed.x, to, true),
                        label: (/** @type {any} */ item) =>
                            `${item.dataset.label}: ${number(item.parsed.y, 1)}`,
                    },
                },
            },
        },
    };
}
