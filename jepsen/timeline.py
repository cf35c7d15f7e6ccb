"""A history as one self-contained HTML page: a lane for each host, client and GPU."""

from collections import defaultdict
from html import escape

from jepsen.history import History

PIXELS_PER_SECOND = 100
ROW = 16
STYLE = """
body { font: 13px sans-serif; margin: 16px; color: #222 }
td { padding: 1px 14px 1px 0; vertical-align: top }
.failed { color: #c00; font-weight: bold }
.chart { display: flex; margin-top: 12px }
.chart > svg { flex: none }
.chart > div { overflow-x: auto }
text { font-size: 11px; pointer-events: none }
span { padding: 1px 6px; margin-right: 4px }
rect { stroke: #fff; stroke-width: 0.5 }
.band { fill: #f3f3f3 } line { stroke: #ddd } line.anomaly { stroke: #c00; stroke-width: 2 }
"""
COLOURS = {"ok": "#4fa86b", "unknown": "#f0c05a", "refused": "#e05555", "fault": "#f2a9a0",
           "ran": "#8db8e8", "stopping": "#b18ad6", "stall": "#999"}

Bar = tuple[float, float, str, str, str]  # Start, end, colour, label, details.


def _lanes(history: History) -> dict[str, list[Bar]]:
    lanes: dict[str, list[Bar]] = defaultdict(list)
    lanes.update({host: [] for host in history.replicas + history.nodes})
    for fault in history.faults:
        details = f"{fault.kind} {' '.join(fault.hosts)}: {fault.detail} {fault.effect}"
        for host in fault.hosts:
            lanes[host].append((fault.start, fault.end, "fault", fault.kind, details))
    lanes["machine stalls"] = [(start, end, "stall", "", "stall") for start, end in history.stalls]
    for each in sorted(history.operations, key=lambda each: each.client):
        value = f"job {each.job}" if each.kind == "submit" else each.value or ""
        lanes[each.client].append((each.start, each.end, each.outcome, "",
                                   f"{each.kind} {each.key} {value}: {each.outcome} {each.error}"))
    for node, gpu, process in sorted(
            ((each.node, gpu, each) for each in history.processes for gpu in each.gpus),
            key=lambda held: held[:2]):
        name, lane = f"{process.job}.{process.attempt}", lanes[f"{node} GPU {gpu}"]
        details = f"job {process.job}, attempt {process.attempt}, rank {process.rank}"
        lane.append((process.started or process.born, process.noticed or process.last_seen, "ran",
                     name, details))
        if process.noticed:
            lane.append((process.noticed, process.last_seen, "stopping", "", f"notice: {details}"))
    return lanes


def _x(seconds: float) -> float:
    return round(seconds * PIXELS_PER_SECOND, 1)


def _draw_lane(bars: list[Bar], top: int) -> tuple[str, int]:
    """The drawing, and its height. Bars that overlap go in rows of their own."""
    shapes, row_ends = [], [0.0]
    for start, end, colour, label, details in sorted(bars):
        row = next((row for row, busy in enumerate(row_ends) if busy <= start), len(row_ends))
        row_ends[row:row + 1] = [end]
        y, width = top + row * ROW + 1, max(_x(end - start), 2)
        shapes.append(
            f'<rect x="{_x(start)}" y="{y}" width="{width}" height="{ROW - 2}" '
            f'fill="{COLOURS[colour]}"><title>{start:.3f} to {end:.3f} s: {escape(details)}</title>'
            "</rect>")
        if label and width > 14:
            shapes.append(f'<text x="{_x(start) + 2}" y="{y + 11}">{label[:int(width / 6)]}</text>')
    return "".join(shapes), len(row_ends) * ROW


def render(title: str, history: History, verdicts: list[tuple[str, str, bool]],
           anomalies: list[float]) -> str:
    """`verdicts` are each checker's name, words and success; `anomalies` are times to mark."""
    lanes = _lanes(history)
    seconds = int(max((bar[1] for bars in lanes.values() for bar in bars), default=0)) + 1
    names, bands, shapes, top = [], [], [], ROW
    for number, (name, bars) in enumerate(lanes.items()):
        drawing, height = _draw_lane(bars, top)
        names.append(f'<text x="0" y="{top + 12}">{name}</text>')
        if number % 2 == 0:
            bands.append(f'<rect class="band" y="{top}" width="100%" height="{height}"/>')
        shapes.append(drawing)
        top += height
    bands += [f'<line x1="{_x(at)}" x2="{_x(at)}" y2="{top}"/>'
              f'<text x="{_x(at) + 3}" y="11">{at} s</text>' for at in range(seconds)]
    shapes += [f'<line class="anomaly" x1="{_x(at)}" x2="{_x(at)}" y2="{top}"/>'
               for at in anomalies]
    rows = "".join(f'<tr class="{"" if passed else "failed"}"><td>{name}<td>{escape(words)}'
                   for name, words, passed in verdicts)
    key = "".join(f'<span style="background: {colour}">{name}</span>'
                  for name, colour in COLOURS.items())
    return (
        f'<!doctype html><meta charset="utf-8"><title>{escape(title)}</title><style>{STYLE}</style>'
        f"<h2>{escape(title)}</h2><table>{rows}</table><p>{key} Point at a bar for its details."
        f'<div class="chart"><svg width="96" height="{top}">{"".join(names)}</svg>'
        f'<div id="lanes"><svg width="{_x(seconds)}" height="{top}">{"".join(bands + shapes)}</svg>'
        f"</div></div><script>lanes.scrollLeft = {_x(min(anomalies, default=0))} - "
        "lanes.clientWidth / 2</script>\n")
