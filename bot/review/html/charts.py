"""Charts for a page, as the data that Plotly.js draws. Formats are d3's, which read like Python's: ",.0f", ".1%"."""

import html
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Values = ArrayLike | Sequence[Any]
Trace = dict[str, Any]

# Each can be read on both the light and the dark background.
COLOURS = ("#3b82f6", "#e8890c", "#12a594", "#a86ae8", "#e5559b", "#7fa10f", "#19a7ce", "#b5824f")
GREY, GOOD, BAD = "#8a919e", "#1fa463", "#e5484d"
_BAND_FILL = "#3b82f629"  # the first colour, nearly transparent
_SIGNIFICANT_DIGITS = 10
_FEW_POINTS = 12  # a line with no more than these also marks each point
_MANY_POINTS = 200  # a scatter with more gets small, half-transparent markers


class Chart(NamedTuple):
    """What the `chart` macro of templates/parts.html takes."""

    title: str
    height: int  # pixels
    figure: dict[str, Any]  # embedded as JSON, for static/page.js


class Band(NamedTuple):
    """A shaded range around a line."""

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
) -> Chart:
    """`reference` lines are grey and dotted. `marks` are (x, label), drawn as vertical lines. NaN leaves a gap."""
    shared = _json_values(x)
    mode = "lines+markers" if len(shared) <= _FEW_POINTS else "lines"
    traces: list[Trace] = []
    for name, low, high in bands:
        edge = {"mode": "lines", "line": {"width": 0, "color": COLOURS[0]}, "legendgroup": _label(name)}
        traces.append(edge | {"y": _json_values(low), "name": _label(f"{name}, low"), "showlegend": False})
        traces.append(
            edge | {"y": _json_values(high), "name": _label(name), "fill": "tonexty", "fillcolor": _BAND_FILL}
        )
    for index, (name, y) in enumerate(series.items()):
        width, layer = (2.2, 1) if index == 0 else (1.5, 0)  # the first series is thicker, and on top
        line = {"color": COLOURS[index % len(COLOURS)], "width": width}
        traces.append({"y": _json_values(y), "name": _label(name), "mode": mode, "line": line, "zorder": layer})
    for name, y in (reference or {}).items():
        line = {"color": GREY, "width": 1.5, "dash": "dot"}
        traces.append({"y": _json_values(y), "name": _label(name), "mode": mode, "line": line})
    for name, y in (points or {}).items():
        traces.append({"y": _json_values(y), "name": _label(name), "mode": "markers", "marker": {"color": COLOURS[1]}})
    layout = _axes(x_title, "", "", y_format)
    layout.update(hovermode="x unified", shapes=_vertical_lines(marks), showlegend=legend and len(traces) > 1)
    layout["yaxis"]["type"] = "log" if log else "linear"
    return _chart(title, traces, layout, height, x=shared)


def bars(title: str, x: Values, y: Values, *, y_format: str = ",.2f", height: int = 260) -> Chart:
    """A bar for each label in `x`, green above zero and red below."""
    heights = _json_values(y)
    colours = [BAD if (each or 0) < 0 else GOOD for each in heights]
    trace = {"type": "bar", "x": _json_values(x), "y": heights, "name": "", "marker": {"color": colours}}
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
) -> Chart:
    """Each series is (x, y). `diagonal` draws y = x."""
    traces: list[Trace] = []
    mode = "markers+lines" if connected else "markers"
    for index, (name, (x, y)) in enumerate(series.items()):
        points = {"x": _json_values(x), "y": _json_values(y), "name": _label(name), "mode": mode}
        size, opacity = (4, 0.5) if len(points["x"]) > _MANY_POINTS else (8, 1.0)
        traces.append(points | {"marker": {"color": COLOURS[index % len(COLOURS)], "size": size, "opacity": opacity}})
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
) -> Chart:
    """Overlaid histograms. The bins are counted here, so that the page stays small however many values there are."""
    arrays = {name: np.asarray(values, float) for name, values in series.items()}
    finite = {name: array[np.isfinite(array)] for name, array in arrays.items()}
    edges = np.histogram_bin_edges(np.concatenate([[], *finite.values()]), bins)
    traces: list[Trace] = []
    for index, (name, values) in enumerate(finite.items()):
        marker = {"color": COLOURS[index % len(COLOURS)], "opacity": 0.6 if len(series) > 1 else 1}
        counts = _json_values(np.histogram(values, edges)[0])
        traces.append({"type": "bar", "y": counts, "name": _label(name), "marker": marker})
    layout = _axes(x_title, "", x_format, ",d") | {
        "barmode": "overlay",
        "bargap": 0.05,
        "shapes": _vertical_lines(marks),
    }
    return _chart(title, traces, layout, height, x=_json_values((edges[:-1] + edges[1:]) / 2))


def _label(words: Any) -> str:
    """A label, escaped because Plotly itself acts on tags and entities in it."""
    return html.escape(str(words), quote=False)


def _json_values(values: Values) -> list[Any]:
    """Values fit for JSON: labels escaped, floats rounded to keep the page small, and None for NaN."""
    array = np.asarray(values)
    if array.dtype.kind == "O" and all(each is None or isinstance(each, int | float) for each in array.flat):
        array = array.astype(float)
    if array.dtype.kind not in "fiub":
        return [_label(each) for each in array.astype(str).tolist()]
    known = np.isfinite(array)
    if array.dtype.kind == "f":
        size = np.abs(array[known]).max(initial=1e-9)
        array = array.astype(float).round(_SIGNIFICANT_DIGITS - 1 - int(np.floor(np.log10(size))))
    return list((array if known.all() else np.where(known, array, np.array(None))).tolist())


def _axes(x_title: str, y_title: str, x_format: str, y_format: str) -> dict[str, Any]:
    return {
        axis: {"title": {"text": _label(title)}, "tickformat": spec, "hoverformat": spec}
        for axis, title, spec in (("xaxis", x_title, x_format), ("yaxis", y_title, y_format))
    }


def _vertical_lines(marks: Sequence[tuple[Any, str]]) -> list[dict[str, Any]]:
    vertical = {"type": "line", "yref": "paper", "y0": 0, "y1": 1, "line": {"color": GREY, "width": 1, "dash": "dash"}}
    caption = {"textposition": "end", "textangle": -90, "xanchor": "right", "yanchor": "bottom", "font": {"size": 11}}
    places = _json_values([x for x, _ in marks])
    return [
        vertical | {"x0": x, "x1": x, "label": caption | {"text": _label(words)}}
        for x, (_, words) in zip(places, marks, strict=True)
    ]


def _chart(title: str, traces: list[Trace], layout: dict[str, Any], height: int, x: list[Any] | None = None) -> Chart:
    """`x` is stored once, for the traces that have none of their own."""
    return Chart(title, height, {"traces": traces, "layout": layout, "x": x})
