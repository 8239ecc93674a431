"""The one way in: draws as people hold them, turned into named ``(chains, draws, ...)`` arrays."""

import dataclasses
from collections.abc import Mapping, Sequence, Sized
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import NDArray

from hamon.engine.inputs import as_numbers

# As ArviZ, R's posterior and Stan spell them. Of the draw columns, the first one present is used.
CHAIN_COLUMNS = ("chain", ".chain", "chain__")
DRAW_COLUMNS = ("draw", ".iteration", "iter__", "iteration", ".draw", "draw__")
OTHER_GROUPS = ("sample_stats", "log_likelihood", "posterior_predictive", "log_prior")
MANY = 50  # an axis this long could hold draws
DIVERGENCES = ("diverging", "divergent__")


class ByChain(NamedTuple):
    """Says that the axes of some draws are ``(chains, draws, ...)``, however many the chains.

    >>> from hamon import diagnose
    >>> diagnose(ByChain(np.random.default_rng(0).normal(size=(1024, 200)))).converged
    True
    """

    draws: Any


class Findings(NamedTuple):
    """Draws, and what their source knows about them. A run's ``findings()`` returns this."""

    variables: Mapping[str, NDArray]
    axes_known: bool = True  # False if it is only a convention that the chains come first
    labels: Mapping[str, Sequence] = {}  # names along the last axis of a variable
    divergences: Any = None
    reasons: Sequence[str] = ()  # failures that only the sampler can see
    notes: Sequence[str] = ()
    r_hats: Mapping[str, NDArray] = {}  # of variables whose draws were not kept
    max_ess: float = np.inf  # no error counts more independent draws than this
    min_errors: Mapping[str, Any] = {}  # nor is it smaller than this
    bounded: bool = False  # whether heavy tails are impossible
    round_trips: int | None = None  # for the report
    if_stuck: str = "change the sampler or the parameters"
    if_constant: str | None = "Pass it as ignore= if it is so by design; else the sampler is stuck."
    too_short_by: float = 0  # by the sampler's own measure; the verdict adds its own
    advise: Any = "Run about {:,.0f} times as long.".format  # from that factor; None if no use


def read(draws: Any, name: str = "x") -> Findings:
    """Whatever holds draws. A lone array gets ``name``; the rest bring their own names."""
    if isinstance(draws, Findings):
        return draws
    if hasattr(draws, "findings"):
        return draws.findings()
    if isinstance(draws, ByChain):
        return read(draws.draws, name)._replace(axes_known=True)
    if isinstance(draws, Mapping) and isinstance(draws.get("posterior"), Mapping):  # ArviZ
        statistics = draws.get("sample_stats", {})
        flags = next((statistics[key] for key in DIVERGENCES if key in statistics), None)
        return read(draws["posterior"])._replace(divergences=flags)
    if getattr(getattr(draws, "index", None), "nlevels", 1) > 1 and draws.ndim == 1:  # a Series
        return _long_table(draws.to_frame(draws.name or name))
    if hasattr(draws, "columns"):
        return _long_table(draws)
    if isinstance(draws, list | tuple) and draws and all(hasattr(x, "columns") for x in draws):
        if odd := {key for x in draws for key in x.columns if any(key not in y for y in draws)}:
            raise ValueError(
                f"Only some of the tables have the columns {sorted(odd, key=str)[:4]}."
            )
        return _columns({key: [table[key] for table in draws] for key in draws[0].columns})
    leaves = _leaves(draws, "")
    if not leaves:
        raise ValueError("draws holds no variables; give at least one array (chains, draws).")
    variables = {key or name: _array(key or name, leaf) for key, leaf in leaves}
    if len(variables) < len(leaves):
        raise ValueError("Two variables in draws have the same name; rename one.")
    known = all({"draw", "sample"} & set(getattr(leaf, "dims", ())) for _, leaf in leaves)
    return _split_statistics(variables)._replace(axes_known=known)


def is_one_array(draws: Any) -> bool:
    """Whether ``draws`` is a single variable with no name of its own."""
    if isinstance(draws, ByChain):
        return is_one_array(draws.draws)
    if isinstance(draws, list | tuple):
        if hasattr(draws, "_fields") or not all(map(is_one_array, [*draws[:1], *draws[-1:]])):
            return False
        # Chains may differ in length, by mistake, but not in the shape of one draw.
        return len({part.shape[1:] for part in draws if hasattr(part, "shape")}) <= 1
    if isinstance(draws, Mapping) or hasattr(draws, "columns") or dataclasses.is_dataclass(draws):
        return False
    return jax.tree_util.all_leaves([draws])


def _leaves(tree: Any, path: str) -> list[tuple[str, Any]]:
    """The arrays of a pytree with names like ``layer.w``, in the order that it holds them."""
    if is_one_array(tree):
        return [(path, tree)]
    if isinstance(tree, Mapping):  # JAX would sort a dict, and cannot open xarray's
        children = list(getattr(tree, "data_vars", tree).items())
    elif dataclasses.is_dataclass(tree) and jax.tree_util.all_leaves([tree]):
        children = list(vars(tree).items())
    else:
        pairs = jax.tree.leaves_with_path(tree, is_leaf=lambda node: node is not tree)
        children = [(jax.tree_util.keystr(key, simple=True), child) for key, child in pairs]
    if any(child is tree for _, child in children):
        raise TypeError(f"draws holds a {type(tree).__name__} at {path!r}; pass it by itself.")
    return [x for key, child in children for x in _leaves(child, f"{path}.{key}".lstrip("."))]


def _array(name: str, values: Any) -> NDArray:
    """One variable as ``(chains, draws, ...)``; a one-dimensional array is one chain."""
    dims = getattr(values, "dims", ())
    if "sample" in dims and "draw" not in dims:
        if not {"chain", "draw"} <= set(values.coords):
            raise ValueError(f"{name} has a pooled 'sample' axis; keep the chains apart.")
        size, values = values.size, values.unstack("sample").sortby("draw")
        if values.size != size:
            raise ValueError(f"{name} holds only some of the draws; pass whole chains.")
    if "draw" in getattr(values, "dims", ()):
        values = values if "chain" in values.dims else values.expand_dims("chain")
        values = values.transpose("chain", "draw", ...)
    elif "chain" in dims:
        raise ValueError(f"{name} has the axes {dims}; name the one for draws 'draw'.")
    if isinstance(values, list | tuple) and len(values) and np.iterable(values[0]):
        lengths = [len(chain) if isinstance(chain, Sized) else 1 for chain in values]
        if len(set(lengths)) > 1:
            raise ValueError(f"{name} has chains of {lengths} draws; cut them to one length.")
        shape: Any = getattr(values[0], "shape", ())
        if len(shape) > 1 and shape[1] >= MANY:
            raise ValueError(
                f"{name} holds {len(values)} arrays of shape {shape}, which could be chains or "
                "variables. Use np.stack for chains, or a dict for variables."
            )
    array = as_numbers(name, values)
    if array.ndim == 0 or 0 in array.shape[:2]:
        raise ValueError(f"{name} has shape {array.shape}; give draws as (chains, draws[, dims]).")
    return np.atleast_2d(array)


def _long_table(table: Any) -> Findings:
    """A data frame with one row for each draw of each chain, in any order."""
    columns = {key: np.asarray(table[key]) for key in table.columns}
    index = getattr(table, "index", None)
    for level in set(getattr(index, "names", ())) & {*CHAIN_COLUMNS, *DRAW_COLUMNS}:
        columns[level] = np.asarray(index.get_level_values(level))  # type: ignore[union-attr]
    found = [[key for key in keys if key in columns] for keys in (CHAIN_COLUMNS, DRAW_COLUMNS)]
    if not all(found):
        raise ValueError(
            "draws is a table that does not say which chain and which draw each row is. Add "
            "'chain' and 'draw' columns, or pass a list with one table for each chain."
        )
    chain = np.unique(columns[found[0][0]], return_inverse=True)[1]
    draw = as_numbers(found[1][0], columns[found[1][0]])
    order = np.lexsort((draw, chain))
    if ((np.diff(chain[order]) == 0) & (np.diff(draw[order]) == 0)).any():
        raise ValueError("draws has several rows for one draw; give each variable its own column.")
    rows = np.split(order, np.cumsum(np.bincount(chain))[:-1])
    return _columns({key: [values[own] for own in rows] for key, values in columns.items()})


def _columns(columns: Mapping[Any, list]) -> Findings:
    variables = {}
    for key, chains in columns.items():
        # ArviZ may head a column (group, name, index, ...).
        parts = [str(part) for part in (key if isinstance(key, tuple) else [key]) if part != ""]
        group = parts.pop(0) if parts[1:] and parts[0] in ("posterior", *OTHER_GROUPS) else ""
        name = parts[0] + f"[{', '.join(parts[1:])}]" * (len(parts) > 1 and "[" not in parts[0])
        if name in variables:
            raise ValueError(f"Two columns of draws are both called {name}; rename one.")
        if name in DIVERGENCES or not (
            group in OTHER_GROUPS or name in CHAIN_COLUMNS + DRAW_COLUMNS
        ):
            variables[name] = _array(name, chains)
    return _split_statistics(variables)


def _split_statistics(variables: dict[str, NDArray]) -> Findings:
    """Stan's names that end in ``__`` describe the sampler, but ``lp__`` must converge too."""
    flags = [variables.pop(name) for name in DIVERGENCES if name in variables]
    kept = {name: x for name, x in variables.items() if name == "lp__" or not name.endswith("__")}
    return Findings(kept, divergences=flags[0] if flags else None)
