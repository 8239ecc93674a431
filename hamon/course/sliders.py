"""``explore``: sliders that work in a notebook, on a published page and under test."""

import base64
import itertools
import json
import math
import os
from collections.abc import Callable, Iterable
from functools import lru_cache
from html import escape
from importlib import resources
from typing import Any

import ipywidgets as widgets
import numpy as np
from IPython.display import display
from PIL import Image

from hamon.course.frames import Frames, Position, encode
from hamon.engine.inputs import require_choice

MAX_FRAMES = 120


def explore(draw: Callable, /, **sliders: Iterable) -> None:
    """Show a figure with one slider for each keyword.

    ``draw`` takes those keywords and makes a matplotlib figure. Its defaults set where the
    sliders start, and its docstring is the picture's alternative text.

    The environment variable ``HAMON_EXPLORE`` chooses the form. ``live``, the default, uses
    ipywidgets. ``static``, which the book's build sets, draws every combination in advance
    (at most 120), so the page needs no kernel. ``test`` is live, and also visits every
    combination of the sliders' ends, so that a bug in ``draw`` fails the notebook.
    """
    mode = os.getenv("HAMON_EXPLORE", "live")
    require_choice("HAMON_EXPLORE", mode, ("live", "static", "test"))
    frames = Frames(draw, sliders)
    if mode == "static":
        display({"text/html": static_html(frames), "text/plain": frames.description}, raw=True)
        return
    panel = live_panel(frames)
    if mode == "test":
        for corner in itertools.product(*((0, len(labels) - 1) for labels in frames.labels)):
            for slider, index in zip(panel.children, corner):
                slider.index = index
    display(panel)


def live_panel(frames: Frames) -> widgets.VBox:
    """The sliders, then a line for errors, then the picture.

    ``interact`` and ``Output`` would swallow exceptions, so plain observers do the work.
    """
    sliders = [
        widgets.SelectionSlider(
            options=[(label, index) for index, label in enumerate(labels)],
            index=start,
            description=title,
            style={"description_width": "9em"},
            layout={"width": "95%", "max_width": "34em"},
        )
        for title, labels, start in zip(frames.titles, frames.labels, frames.start)
    ]
    problem = widgets.Label(layout={"display": "none"})
    image = widgets.Image(format="png", layout={"max_width": "min(100%, 704px)"})

    @lru_cache(maxsize=256)
    def png(position: Position) -> bytes:
        return encode(frames.picture(position), "png", compress_level=1)

    def redraw(_change: Any = None) -> None:
        try:
            image.value = png(tuple(slider.index for slider in sliders))
            problem.layout.display = "none"
        except Exception as error:  # a notebook only logs a callback's error, so show it too
            problem.value, problem.layout.display = f"{type(error).__name__}: {error}", "flex"
            raise

    redraw()
    for slider in sliders:
        slider.observe(redraw, "index")
    return widgets.VBox([*sliders, problem, image])


def static_html(frames: Frames) -> str:
    """Every frame, range inputs and the few lines of script that join them."""
    counts = [len(labels) for labels in frames.labels]
    if math.prod(counts) > MAX_FRAMES:
        raise ValueError(
            f"The sliders have {math.prod(counts)} combinations, and a page holds {MAX_FRAMES}; "
            "give them fewer values."
        )
    pictures = [_data_url(frames.picture(at)) for at in itertools.product(*map(range, counts))]
    first = pictures[np.ravel_multi_index(frames.start, counts)]  # shown where scripts are off
    inputs = "".join(
        f'<label><span>{escape(title)}</span><input type="range" aria-label="{escape(title)}" '
        f'min="0" max="{count - 1}" value="{start}"><output></output></label>'
        for title, count, start in zip(frames.titles, counts, frames.start)
    )
    # With "<" escaped, no label can close the script element.
    data = json.dumps({"labels": frames.labels, "pictures": pictures}).replace("<", r"\u003c")
    return (
        f'<div class="hamon-explore tex2jax_ignore mathjax_ignore">{inputs}'
        f'<img alt="{escape(frames.description)}" src="{first}">'
        f'<script type="application/json">{data}</script>'
        f"{resources.files(__package__).joinpath('sliders.html').read_text('utf-8')}</div>"
    )


def _data_url(picture: Image.Image) -> str:
    # A plot has few colours, and lossless WebP of a palette is a fifth the size of its PNG.
    palette = picture.quantize(128, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    webp = encode(palette, "webp", lossless=True, method=2, quality=25)
    return "data:image/webp;base64," + base64.b64encode(webp).decode()
