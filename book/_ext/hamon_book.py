"""What the book needs from Sphinx beyond its settings."""

import importlib
import os
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder
from sphinx.application import Sphinx


def build_wheel(app: Sphinx) -> None:
    """The first page offers the library as a download, for Colab."""
    list(
        WheelBuilder(str(app.srcdir)).build(
            directory=str(Path(app.srcdir, "_build", "wheel"))
        )
    )


def drop_thebe(
    app: Sphinx, page: str, template: str, context: dict, doctree: object
) -> None:
    """Thebe is unused, and its script is declared twice, which is an error on every page."""
    scripts = context.get("script_files", [])
    scripts[:] = [
        s for s in scripts if "thebe" not in f"{s.filename} {s.attributes}".lower()
    ]


def setup(app: Sphinx) -> dict:
    # The chapters' kernels inherit these.
    os.environ.update(HAMON_EXPLORE="static", TQDM_DISABLE="1")
    # A line on stderr fails a chapter. JAX writes one if it sees a GPU that it cannot use,
    # and matplotlib if it is slow to list the fonts, so that is done here first.
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    importlib.import_module("matplotlib.font_manager")
    app.connect("builder-inited", build_wheel)
    app.connect("html-page-context", drop_thebe, priority=900)
    return {"parallel_read_safe": True}
