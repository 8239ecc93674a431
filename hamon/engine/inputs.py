"""Turn what users pass into clean values, or refuse it and say why."""

import numbers
import os
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike, NDArray

# The samplers work in float32, which ends at 3e38; this leaves room for sums.
LARGEST_VALUE = 1e30


def first_where(name: str, values: NDArray, bad: NDArray) -> str:
    """Describe the first offending entry, as in ``weights[3] is nan``."""
    index = np.unravel_index(np.argmax(bad), bad.shape)
    position = f"[{', '.join(map(str, index))}]" if index else ""
    return f"{name}{position} is {values[index]}"


def as_numbers(name: str, values: ArrayLike) -> NDArray:
    """A rectangular array of real numbers or bools, not copied if it already is one."""
    nested = isinstance(values, list | tuple) and values and isinstance(values[0], np.ndarray)
    if any(map(np.ma.is_masked, values if nested else [values])):  # type: ignore[arg-type]
        raise ValueError(f"{name} has masked values; remove them, or fill them in.")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "OV":  # pandas objects, bfloat16
            array = array.astype(float)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}; convert it first.")
    return array


def as_floats(name: str, values: ArrayLike) -> NDArray:
    """A float64 copy with no NaN or infinity."""
    array = as_numbers(name, values).astype(float)
    bad = ~(np.abs(array) <= LARGEST_VALUE)
    if bad.any():
        raise ValueError(
            f"{first_where(name, array, bad)}; use a finite number no larger than {LARGEST_VALUE}."
        )
    return array


def as_beta(beta: ArrayLike) -> float:
    """One finite inverse temperature, zero or more."""
    if hasattr(beta, "n_warmup"):
        raise TypeError("beta is a schedule; give beta before it, or pass it as schedule=.")
    array = as_floats("beta", beta)
    if array.ndim:
        raise ValueError(f"beta has shape {array.shape}; pass one number, and loop over several.")
    if array < 0:
        raise ValueError(f"beta is {array}; use beta >= 0, and negate the model to reverse it.")
    return float(array)


def as_positive(name: str, value: Any) -> float | None:
    """One number above zero, which may be infinite; or None."""
    if value is not None and (as_numbers(name, value).ndim or not value > 0):
        raise ValueError(f"{name} is {value}; use one number above 0.")
    return None if value is None else float(value)


def as_count(name: str, value: Any, minimum: int = 1) -> int:
    """A whole number, which may be written like 1e4."""
    number = value.item() if getattr(value, "shape", None) == () else value
    if isinstance(number, bool) or not isinstance(number, numbers.Real):
        raise TypeError(f"{name} is {value!r}; use a whole number of at least {minimum}.")
    if not float(number).is_integer() or number < minimum:
        raise ValueError(f"{name} is {value}; use a whole number of at least {minimum}.")
    return int(float(number))


def as_spins(name: str, values: ArrayLike, n_spins: int | None = None) -> NDArray:
    """Bool, 0/1 or ±1 values as ±1 in a byte each, with any ``n_spins`` on the last axis."""
    array = as_numbers(name, values)
    if n_spins is not None and array.shape[-1:] != (n_spins,):
        raise ValueError(
            f"{name} has shape {array.shape}; its last axis must hold {n_spins} spins."
        )
    up = array == 1
    down = -1 if array.min(initial=0) < 0 else 0
    bad = ~up & (array != down)
    if bad.any():
        raise ValueError(
            f"{first_where(name, array, bad)}; spins are two-state: all ±1, all 0/1, or bool."
        )
    return 2 * up.astype(np.int8) - 1


def by_label(name: str, values: Any, labels: Sequence) -> Any:
    """A pandas row or table in the order of ``labels``. Anything else is taken to be in order."""
    if not hasattr(values, "loc"):
        return values
    given = list(values.axes[-1])
    if len(given) == len(labels) and set(given) == set(labels):
        return values.take(values.axes[-1].get_indexer_for(list(labels)), axis=values.ndim - 1)
    if given == list(range(len(given))) or labels == range(len(labels)):  # one side has no names
        return values
    raise ValueError(
        f"{name} is labelled {given[:4]}, ..., and the spins {list(labels[:4])}, ...; use the "
        "model's labels, or pass an array in their order."
    )


def require_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Refuse a value that is not one of the named options."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} is {value!r}; choose from {', '.join(map(repr, choices))}.")


def require_memory(n_bytes: float, what: str, remedy: str) -> None:
    """Refuse a job that cannot fit, before any of it is done."""
    if n_bytes < 2**24:  # not worth asking the system
        return
    available = psutil.virtual_memory().available
    # Binder and other JupyterHubs state their container's share in MEM_LIMIT, in bytes or as 4G.
    if limit := re.fullmatch(r"([1-9]\d*\.?\d*)([KMGT]?)I?B?", os.getenv("MEM_LIMIT", "").upper()):
        available = min(available, float(limit[1]) * 1024 ** " KMGT".index(limit[2] or " "))
    if n_bytes > available:
        raise ValueError(
            f"{what} would need {n_bytes / 1e9:,.1f} GB of memory, "
            f"and {available / 1e9:,.1f} GB is available. {remedy}"
        )
