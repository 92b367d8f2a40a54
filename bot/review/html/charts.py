"""Charts for a page, as Plotly's JSON. Formats are d3's, which read like Python's: ",.0f", ".1%"."""

import html
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from bot.review.html.page import Part

Values = ArrayLike | Sequence[Any]
Trace = dict[str, Any]

# Each can be read on both the light and the dark background.
COLOURS = ("#3b82f6", "#e8890c", "#12a594", "#a86ae8", "#e5559b", "#7fa10f", "#19a7ce", "#b5824f")
GREY, GOOD, BAD = "#8a919e", "#1fa463", "#e5484d"
_DIGITS = 10
_FEW_POINTS = 12


class Band(NamedTuple):
    name: str
    low: Values
    high: Values


def lines(
    title: str,
    x: Values,
    series: Mapping[str, Values],
    *,
    y_format: str = ",.2f",
    x_title: str = "",
    reference: Mapping[str, Values] | None = None,
    points: Mapping[str, Values] | None = None,
    bands: Sequence[Band] = (),
    marks: Sequence[tuple[Any, str]] = (),
    log: bool = False,
    legend: bool = True,
    height: int = 320,
) -> Part:
    """`reference` lines are grey and dotted. `marks` are (x, label), drawn as upright lines. NaN leaves a gap."""
    shared = _listed(x)
    mode = "lines+markers" if len(shared) <= _FEW_POINTS else "lines"
    traces: list[Trace] = []
    for name, low, high in bands:
        edge = {"mode": "lines", "line": {"width": 0, "color": COLOURS[0]}, "legendgroup": _text(name)}
        traces.append(edge | {"y": _listed(low), "name": _text(f"{name}, low"), "showlegend": False})
        traces.append(edge | {"y": _listed(high), "name": _text(name), "fill": "tonexty", "fillcolor": "#3b82f629"})
    for index, (name, y) in enumerate(series.items()):
        line = {"color": COLOURS[index % len(COLOURS)], "width": 1.5 if index else 2.2}
        traces.append({"y": _listed(y), "name": _text(name), "mode": mode, "line": line, "zorder": int(not index)})
    for name, y in (reference or {}).items():
        line = {"color": GREY, "width": 1.5, "dash": "dot"}
        traces.append({"y": _listed(y), "name": _text(name), "mode": mode, "line": line})
    for name, y in (points or {}).items():
        traces.append({"y": _listed(y), "name": _text(name), "mode": "markers", "marker": {"color": COLOURS[1]}})
    layout = _axes(x_title, "", "", y_format)
    layout.update(hovermode="x unified", shapes=_uprights(marks), showlegend=legend and len(traces) > 1)
    layout["yaxis"]["type"] = "log" if log else "linear"
    return _chart(title, traces, layout, height, x=shared)


def bars(title: str, x: Values, y: Values, *, y_format: str = ",.2f", height: int = 260) -> Part:
    """Green above zero and red below."""
    heights = _listed(y)
    colours = [BAD if (each or 0) < 0 else GOOD for each in heights]
    trace = {"type": "bar", "x": _listed(x), "y": heights, "name": "", "marker": {"color": colours}}
    layout = _axes("", "", "", y_format)
    layout["xaxis"]["type"] = "category"
    layout["bargap"] = max(1 - len(heights) / 8, 0.2)  # a few bars stay slim
    return _chart(title, [trace], layout, height)


def scatter(
    title: str,
    series: Mapping[str, tuple[Values, Values]],
    *,
    x_title: str = "",
    y_title: str = "",
    x_format: str = "",
    y_format: str = "",
    diagonal: bool = False,
    connected: bool = False,
    height: int = 320,
) -> Part:
    """Each series is (x, y). `diagonal` draws y = x."""
    traces: list[Trace] = []
    for index, (name, (x, y)) in enumerate(series.items()):
        points = {"x": _listed(x), "y": _listed(y), "name": _text(name), "mode": "markers" + "+lines" * connected}
        is_cloud = len(points["x"]) > 200
        marker = {"color": COLOURS[index % len(COLOURS)], "size": 4 if is_cloud else 8, "opacity": 1 - is_cloud / 2}
        traces.append(points | {"marker": marker})
    layout = _axes(x_title, y_title, x_format, y_format)
    if diagonal and (seen := [value for trace in traces for value in trace["x"] + trace["y"] if value is not None]):
        ends = {"x0": min(seen), "y0": min(seen), "x1": max(seen), "y1": max(seen)}
        layout["shapes"] = [ends | {"type": "line", "line": {"color": GREY, "width": 1, "dash": "dot"}}]
    return _chart(title, traces, layout, height)


def histogram(
    title: str,
    series: Mapping[str, Values],
    *,
    bins: int = 40,
    x_title: str = "",
    x_format: str = "",
    marks: Sequence[tuple[Any, str]] = (),
    height: int = 280,
) -> Part:
    """Counted here, so that the page stays small however many values there are."""
    finite = {name: (array := np.asarray(values, float))[np.isfinite(array)] for name, values in series.items()}
    edges = np.histogram_bin_edges(np.concatenate([[], *finite.values()]), bins)
    traces: list[Trace] = []
    for index, (name, values) in enumerate(finite.items()):
        marker = {"color": COLOURS[index % len(COLOURS)], "opacity": 0.6 if len(series) > 1 else 1}
        counts = _listed(np.histogram(values, edges)[0])
        traces.append({"type": "bar", "y": counts, "name": _text(name), "marker": marker})
    layout = _axes(x_title, "", x_format, ",d") | {"barmode": "overlay", "bargap": 0.05, "shapes": _uprights(marks)}
    return _chart(title, traces, layout, height, x=_listed((edges[:-1] + edges[1:]) / 2))


def _text(words: Any) -> str:
    """Plotly reads tags and entities in a label."""
    return html.escape(str(words), quote=False)


def _listed(values: Values) -> list[Any]:
    array = np.asarray(values)
    if array.dtype.kind == "O" and all(each is None or isinstance(each, int | float) for each in array.flat):
        array = array.astype(float)
    if array.dtype.kind not in "fiub":
        return [_text(each) for each in array.astype(str).tolist()]
    known = np.isfinite(array)
    if array.dtype.kind == "f":
        size = np.abs(array[known]).max(initial=1e-9)
        array = array.astype(float).round(_DIGITS - 1 - int(np.floor(np.log10(size))))
    return list((array if known.all() else np.where(known, array, np.array(None))).tolist())


def _axes(x_title: str, y_title: str, x_format: str, y_format: str) -> dict[str, Any]:
    return {
        axis: {"title": {"text": _text(title)}, "tickformat": spec, "hoverformat": spec}
        for axis, title, spec in (("xaxis", x_title, x_format), ("yaxis", y_title, y_format))
    }


def _uprights(marks: Sequence[tuple[Any, str]]) -> list[dict[str, Any]]:
    upright = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": GREY, "width": 1, "dash": "dash"}}
    label = {"textposition": "end", "textangle": -90, "xanchor": "right", "yanchor": "bottom", "font": {"size": 11}}
    places = _listed([x for x, _ in marks])
    return [
        upright | {"x0": x, "x1": x, "label": label | {"text": _text(words)}}
        for x, (_, words) in zip(places, marks, strict=True)
    ]


def _chart(title: str, traces: list[Trace], layout: dict[str, Any], height: int, x: list[Any] | None = None) -> Part:
    """`x` is stored once, for the traces that have none of their own."""
    figure = json.dumps({"traces": traces, "layout": layout, "x": x}, separators=(",", ":"), allow_nan=False)
    return Markup(
        '<figure><figcaption>{0}</figcaption><div class="chart" role="img" aria-label="{0}" style="height:{1}px"></div>'
        '<script type="application/json">{2}</script></figure>'
    ).format(title, height, Markup(figure.replace("<", "\\u003c")))
