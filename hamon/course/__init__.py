"""What the chapters share: the course model, sliders, and checks for exercises."""

from importlib import import_module
from typing import Any

from hamon.course.model import course_model, course_truth

__all__ = ["check", "course_model", "course_truth", "explore"]
_NOTEBOOK_TOOLS = {"check": "exercises", "explore": "sliders"}


def __getattr__(name: str) -> Any:
    """The models need only the library, so the notebook tools are imported when asked for."""
    if name not in _NOTEBOOK_TOOLS:
        raise AttributeError(f"hamon.course has no {name!r}")
    return getattr(import_module(f"hamon.course.{_NOTEBOOK_TOOLS[name]}"), name)
