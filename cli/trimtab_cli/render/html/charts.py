"""Heat maps and line charts."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from trimtab.base.arrays import Floats
from trimtab_cli.render.html.markup import tag

# The upper end of each band of a node's fullest resource. Lightness falls as the load rises.
_BANDS = (0.2, 0.4, 0.6, 0.8, 0.9)
_BAND_COLOURS = ("#eef3f8", "#cfe0ec", "#f6dfa4", "#f2a65a", "#d9532c", "#8f1616")
_DARK_COLOURS = _BAND_COLOURS[-2:]  # these take white text
_NO_FIGURES_COLOUR = "#b9bec6"
POLICY_COLOURS = {
    "none": "#8b94a1",
    "trimtab": "#1f77d0",
    "ktahp": "#e08a1e",
    "weighted": "#b05cc6",
    "requests": "#c9473d",
}

_MOST_LABELLED_TILES = 60
_MOST_COLUMNS = 168  # the hours of a week
_MOST_ROWS, _MOST_TALL_ROWS = 60, 30
_LONGEST_LABEL = 12
_MOST_TICKS = 4

# In the units of the SVG's viewBox.
_WIDTH, _LEFT_MARGIN, _TOP_MARGIN, _BOTTOM_MARGIN = 1000, 90, 10, 22
_PLOT_WIDTH = _WIDTH - _LEFT_MARGIN
_LABELS_END = _LEFT_MARGIN - 6
_TALL_ROW, _SHORT_ROW = 14, 11
_LINE_CHART_HEIGHT = 200


class Tile(NamedTuple):
    node: str
    fullest: float | None
    tooltip: str


class TimeAxis(NamedTuple):
    start: datetime
    length: timedelta


def heat_legend() -> Element:
    names = [f"to {band:.0%}" for band in _BANDS] + [f"above {_BANDS[-1]:.0%}"]
    return _legend(dict(zip(names, _BAND_COLOURS, strict=True)), "A node's fullest resource:")


def node_tiles(tiles: Sequence[Tile]) -> Element:
    labelled = len(tiles) <= _MOST_LABELLED_TILES
    grid = tag("div", class_="tiles" if labelled else "tiles dense")
    for node, fullest, tooltip in tiles:
        if fullest is None:
            figure, colour = "?", _NO_FIGURES_COLOUR
        else:
            figure, colour = f"{fullest:.0%}", _BAND_COLOURS[bisect_left(_BANDS, fullest)]
        text_colour = "#fff" if colour in _DARK_COLOURS else "#1c2430"
        label = (tag("b", figure), node) if labelled else ()
        style = f"background:{colour};color:{text_colour}"
        grid.append(tag("div", *label, title=f"{node}: {tooltip}", style=style))
    return grid


def heat_over_time(nodes: Sequence[str], fullest: Floats, time_axis: TimeAxis) -> Element:
    """`fullest` is step x node. A cell may cover several of each, and shows the worst."""
    first_steps = _starts_of_parts(len(fullest), _MOST_COLUMNS)
    first_nodes = _starts_of_parts(len(nodes), _MOST_ROWS)
    worst_by_column = np.maximum.reduceat(fullest, first_steps)
    worst_by_cell = np.maximum.reduceat(worst_by_column, first_nodes, axis=1).T  # row x column
    bands = np.searchsorted(_BANDS, worst_by_cell).tolist()

    row_height = _TALL_ROW if len(first_nodes) <= _MOST_TALL_ROWS else _SHORT_ROW
    rows = []
    for row, first_node in enumerate(first_nodes):
        name = nodes[first_node] + (" and on" if len(first_nodes) < len(nodes) else "")
        rows.append(_heat_row(name, bands[row], top=row * row_height, height=row_height))
    return _svg("Each node's load over time", len(rows) * row_height, time_axis, rows)


def _heat_row(name: str, bands: list[int], *, top: int, height: int) -> Element:
    """Neighbouring cells of one band are one rectangle, which keeps the page small."""
    label = name if len(name) <= _LONGEST_LABEL else "…" + name[-(_LONGEST_LABEL - 1) :]
    row = tag("g", tag("title", name), _text(label, _LABELS_END, top + height - 3, "end"))
    cell_width, column = _PLOT_WIDTH / len(bands), 0
    for band, cells in groupby(bands):
        columns = len(list(cells))
        x, width = f"{_LEFT_MARGIN + column * cell_width:.2f}", f"{columns * cell_width:.2f}"
        colour = _BAND_COLOURS[band]
        row.append(tag("rect", x=x, y=top, fill=colour, width=width, height=height - 1))
        column += columns
    return row


def line_chart(title: str, by_policy: Mapping[str, Floats], time_axis: TimeAxis) -> Element:
    points_by_policy = {policy: _averaged_to_fit(values) for policy, values in by_policy.items()}
    highest = max(float(values.max()) for values in points_by_policy.values()) or 1
    tick = _round_tick(highest)
    ticks = math.ceil(highest / tick)
    bottom, plot_height = _LINE_CHART_HEIGHT, _LINE_CHART_HEIGHT - _TOP_MARGIN

    shapes = []
    for number in range(ticks + 1):
        y = bottom - plot_height * number / ticks
        shapes.append(tag("line", x1=_LEFT_MARGIN, x2=_WIDTH, y1=y, y2=y))
        shapes.append(_text(f"{number * tick:g}", _LABELS_END, y + 4, "end"))
    for policy, values in points_by_policy.items():
        xs = _LEFT_MARGIN + _PLOT_WIDTH * (np.arange(len(values)) + 0.5) / len(values)
        ys = bottom - plot_height * values / (tick * ticks)
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs, ys, strict=True))
        shapes.append(
            tag("polyline", tag("title", policy), points=points, stroke=POLICY_COLOURS[policy])
        )
    legend = _legend({policy: POLICY_COLOURS[policy] for policy in by_policy})
    return tag("div", legend, _svg(title, _LINE_CHART_HEIGHT, time_axis, shapes))


def _averaged_to_fit(values: Floats) -> Floats:
    starts = _starts_of_parts(len(values), _MOST_COLUMNS)
    means: Floats = np.add.reduceat(values, starts) / np.diff([*starts, len(values)])
    return means


def _round_tick(highest: float) -> float:
    """The least round number, such as 0.02 or 50, that reaches `highest` within a few ticks."""
    power_of_ten: float = 10 ** math.floor(math.log10(highest / _MOST_TICKS))
    candidates = (power_of_ten * multiple for multiple in (1, 2, 5, 10))
    return next(tick for tick in candidates if tick * _MOST_TICKS >= highest)


def _starts_of_parts(length: int, most_parts: int) -> list[int]:
    parts = min(length, most_parts)
    return [length * part // parts for part in range(parts)]


def _legend(colours: Mapping[str, str], caption: str | None = None) -> Element:
    legend = tag("div", class_="legend")
    if caption:
        legend.append(tag("span", caption))
    for name, colour in colours.items():
        legend.append(tag("span", tag("i", style=f"background:{colour}"), name))
    return legend


def _text(words: str, x: float, y: float, anchor: str) -> Element:
    return tag("text", words, x=f"{x:.1f}", y=f"{y:.1f}", text_anchor=anchor)


def _svg(title: str, height: int, time_axis: TimeAxis, shapes: list[Element]) -> Element:
    """The shapes, with times along the bottom."""
    view_box = f"0 0 {_WIDTH} {height + _BOTTOM_MARGIN}"
    svg = tag("svg", *shapes, viewBox=view_box, role="img", aria_label=title)
    anchors = ("start", "middle", "middle", "middle", "end")
    for number, anchor in enumerate(anchors):
        fraction = number / (len(anchors) - 1)
        time, x = (
            time_axis.start + time_axis.length * fraction,
            _LEFT_MARGIN + _PLOT_WIDTH * fraction,
        )
        svg.append(_text(f"{time:%b %d %H:%M}", x, height + 16, anchor))
    return svg
