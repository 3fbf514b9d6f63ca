"""`tsasr adapters plot`: what the speakers' learnt vectors say of their age and gender."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gss.errors import InputError
from gss.io.files import write_atomically
from tsasr.data.speakers import ADULT, read_ages, read_genders
from tsasr.methods.adapters.store import adapters_in
from tsasr.report.plots import as_png, new_figure
from tsasr.score.tables import markdown

FOLDS, FEWEST = 5, 4
MARKERS = "o^sDv"


def plot(adapters: Path, data: Path, out: Path) -> str:
    """Write a PNG of the first two principal components, and return a table of a classifier's accuracy."""
    ages, genders, vectors = read_ages(data), read_genders(data), {}
    for speaker, adapter in adapters_in(adapters):
        if not adapter.method.is_joint:
            raise InputError(f"{adapters}: has the method {adapter.config.method}; a plot needs one such as embedding")
        if speaker in ages and speaker in genders:
            vectors[speaker] = next(iter(adapter.own.values())).flatten().float().numpy()
    if len(vectors) < FEWEST or len({len(vector) for vector in vectors.values()}) > 1:
        raise InputError(f"{adapters}: needs {FEWEST} or more adapters of one kind whose speakers are in {data}")
    points = np.stack(list(vectors.values()))
    years, kinds = (np.array([table[speaker] for speaker in vectors]) for table in (ages, genders))
    left, sizes, _ = np.linalg.svd(points - points.mean(0), full_matrices=False)
    flat, figure = np.pad(left * sizes, ((0, 0), (0, 1)))[:, :2], new_figure()
    axes = figure.subplots()
    for index, kind in enumerate(np.unique(kinds)):
        look = {"marker": MARKERS[index % len(MARKERS)], "vmin": years.min(), "vmax": years.max(), "label": kind}
        dots = axes.scatter(*flat[kinds == kind].T, c=years[kinds == kind], **look)
    figure.colorbar(dots, label="Age")
    axes.set(xlabel="First principal component", ylabel="Second", xticks=[], yticks=[])
    for text in axes.legend(frameon=False).get_texts():
        text.set_parse_math(False)
    write_atomically(out, as_png(figure))
    rows = [["Child or adult", *_accuracy(points, list(years < ADULT))], ["Gender", *_accuracy(points, list(kinds))]]
    return markdown([[f"From {len(points)} speakers' vectors", "Accuracy %", "Always the commonest"], *rows])


def _accuracy(points: np.ndarray, labels: Sequence[object]) -> list[str]:
    """Of logistic regression, on speakers that it has not seen."""
    counts = Counter(labels).values()
    chance = f"{100 * max(counts) / len(labels):.0f}"
    if len(counts) < 2 or min(counts) < 2:
        return ["-", chance]
    folds = RepeatedStratifiedKFold(n_splits=min(FOLDS, *counts), n_repeats=10, random_state=0)
    classifier = make_pipeline(StandardScaler(), LogisticRegression())
    return [f"{100 * cross_val_score(classifier, points, labels, cv=folds).mean():.0f}", chance]
