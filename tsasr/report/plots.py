"""Plots of error rates."""

import io
from collections.abc import Sequence
from typing import Any

from gss.errors import InputError
from tsasr.score.scoring import Row


def new_figure() -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise InputError("plots need the recipes extra: pip install matplotlib") from None
    return Figure(figsize=(5, 3.2), dpi=130, layout="constrained")


def as_png(figure: Any) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def plot(axis: str, metric: str, points: Sequence[tuple[int, Row]]) -> bytes:
    """A PNG of the rate against a count, with its interval as a band."""
    values, rates = [value for value, _ in points], [row.counts.rate for _, row in points]
    low, high = zip(*(row.interval or (row.counts.rate,) * 2 for _, row in points), strict=True)
    figure = new_figure()
    axes = figure.subplots()
    axes.plot(values, rates, "o-")
    axes.fill_between(values, low, high, alpha=0.15, label="95% interval")
    axes.set_xlabel(axis, parse_math=False)
    axes.set(ylabel=f"{metric} %", xticks=values, ylim=(0, None))
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    return as_png(figure)
