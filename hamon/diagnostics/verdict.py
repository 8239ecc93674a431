"""``diagnose``: the one verdict, and its reasons."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hamon.diagnostics.chains import SWAP_ADVICE, require_finite
from hamon.diagnostics.ess import MIN_DRAWS
from hamon.diagnostics.holders import Findings, read
from hamon.diagnostics.measure import Measures, measure, repeated_chains
from hamon.diagnostics.report import Report
from hamon.diagnostics.selection import Names, entry_names, select, subject
from hamon.engine.inputs import as_floats

MAX_R_HAT = 1.01
MIN_ESS = 400
HEAVY_TAIL = 0.6  # the variance is infinite from ½ on, and the estimate is good to about 0.05
APART = 1.5  # beyond this R̂, the ESS counts the chains and says nothing about time


def diagnose(
    draws: Any,
    *,
    also: Mapping[str, Any] | None = None,
    only: Names = None,
    ignore: Names = None,
    divergences: Any = None,
    max_r_hat: float = MAX_R_HAT,
    min_ess: float = MIN_ESS,
) -> Report:
    """Can these draws be trusted?

    Every variable needs R̂ < ``max_r_hat`` and bulk and tail ESS > ``min_ess``, from at least two
    independent chains. For spins, the variables are energy, magnetization and every free spin.

    Args:
        draws: a run; an array ``(chains, draws, ...)``; any pytree of such arrays; xarray or ArviZ
            data with named axes; a data frame with chain and draw columns; or one frame per chain.
        also: quantities that you derived from the draws, by name, to judge along with them.
            Those of a tempering run then get errors that allow for its round trips.
        only: the variables or entries to judge, such as ``["mu", "w[0, 1]"]``. Default: all.
        ignore: variables or entries to leave out. The report lists them.
        divergences: a count, or a flag for each draw; any at all fail the run. Default: those that
            ArviZ's ``sample_stats`` or Stan's ``divergent__`` column hold.
        max_r_hat: the limit on R̂.
        min_ess: the limit on ESS, for all chains together.

    >>> noise = np.random.default_rng(0).normal(size=(4, 1000))
    >>> diagnose(noise).converged, diagnose(noise + [[0], [0], [0], [3]]).converged
    (True, False)
    """
    max_r_hat, min_ess = as_floats("max_r_hat and min_ess", [max_r_hat, min_ess])
    findings = read(draws)
    variables = _with_derived(findings, also)
    shapes = {name: x.shape[2:] for name, x in variables.items()}
    shapes |= {name: x.shape for name, x in findings.r_hats.items()}
    entries = {name: entry_names(name, shape, findings.labels) for name, shape in shapes.items()}
    masks, left_out = select(entries, only, ignore)
    entries = {name: [x for x, kept in zip(entries[name], masks[name]) if kept] for name in masks}
    arrays = {
        name: require_finite(name, x if mask.all() else x.reshape(*x.shape[:2], -1)[..., mask])
        for name, x in variables.items()
        if (mask := masks[name]).any()
    }
    if not arrays:
        raise ValueError("No variable is left to judge; check draws, only and ignore.")
    names = [entry for name in arrays for entry in entries[name]]
    measures = measure(list(arrays.values()))

    def by_entry(values: Mapping[str, Any]) -> NDArray:
        return np.concatenate(
            [np.resize(values.get(x, 0.0), len(masks[x]))[masks[x]] for x in arrays]
        )

    n_chains = by_entry({name: len(array) for name, array in arrays.items()})
    failures = [text for x in arrays.values() for text in _shape_failures(x, findings.axes_known)]
    reasons = [*dict.fromkeys(failures), *findings.reasons]
    reasons += _divergence_failures(findings.divergences if divergences is None else divergences)
    if min(array.shape[1] for array in arrays.values()) >= MIN_DRAWS:
        reasons += _copy_failures([x for name, x in arrays.items() if name in findings.variables])
        reasons += _variable_failures(measures, names, findings, n_chains, max_r_hat, min_ess)
        for name, r_hat in findings.r_hats.items():
            reasons += _r_hat_failures(r_hat[masks[name]], entries[name], findings, max_r_hat)
    reasons += _advice(measures, findings, max_r_hat, min_ess)

    notes = [*findings.notes, *_notes(measures, names, findings, left_out)]
    notes += [f"{name} has no entries, and was skipped." for name in masks if not masks[name].size]
    # A quantity derived from pairs of chains has its share of their independent draws.
    share = np.minimum(1, n_chains / len(next(iter(findings.variables.values()))))
    errors = _standard_errors(measures, findings.max_ess * share, by_entry(findings.min_errors))
    if not reasons and (unknown := np.isnan(errors)).any():
        notes.append(f"{subject(names, unknown)[0]} never changed, so its error is not known.")
    columns = (measures.mean, errors, measures.r_hat, measures.ess_bulk, measures.ess_tail)
    return Report(not reasons, reasons, notes, names, *columns, findings.round_trips)


def summarise_convergence(
    chains: Any, *, max_r_hat: float = MAX_R_HAT, min_ess: float = MIN_ESS
) -> dict[str, Any]:
    """``diagnose`` as a dict.

    Its keys are ``r_hat``, ``ess``, ``r_hat_max``, ``ess_min``, ``converged`` and ``reasons``.
    ``ess`` is the smaller of bulk and tail ESS. The extremes are NaN if any variable's value is.
    """
    report = diagnose(chains, max_r_hat=max_r_hat, min_ess=min_ess)
    ess = np.minimum(report.ess_bulk, report.ess_tail)
    return {
        "r_hat": report.r_hat,
        "ess": ess,
        "r_hat_max": float(report.r_hat.max()),
        "ess_min": float(ess.min()),
        "converged": report.converged,
        "reasons": report.reasons,
    }


def _with_derived(findings: Findings, also: Any) -> dict[str, NDArray]:
    shapes = {name: array.shape[:2] for name, array in findings.variables.items()}
    if len(set(shapes.values())) != 1:
        raise ValueError(
            f"draws holds shapes {shapes}; every variable must start with the same (chains, draws)."
            " Keep the chains apart, as NumPyro's get_samples(group_by_chain=True) does."
        )
    derived = read(also, "also").variables if also is not None and len(also) else {}
    if clashes := set(derived) & {*findings.variables, *findings.r_hats}:
        raise ValueError(f"also holds {clashes}, which the draws hold too; choose another name.")
    n_chains, n_draws = shapes.popitem()[1]
    for name, array in derived.items():
        if len(array) > n_chains and array.shape[1] != n_draws:
            raise ValueError(
                f"also[{name!r}] has shape {array.shape}, and the draws have {n_chains} chains of "
                f"{n_draws:,}; put its chains on the first axis."
            )
    return {**derived, **findings.variables}


def _standard_errors(measures: Measures, max_ess: NDArray, floors: NDArray) -> NDArray:
    count = np.fmin(measures.ess_mean, max_ess)
    plain = measures.sd / np.sqrt(count)
    # Where rare draws make the variance, a run that met too few has too small an sd as well.
    skewed = 0.8 * plain + 2 * np.where(measures.constant, 0, measures.lean) / np.maximum(
        count, 100
    )
    errors = np.max([plain, skewed, measures.spread_error], axis=0)
    # A constant has no error of its own to show, which does not make its error zero.
    return np.where(measures.constant, np.where(floors, floors, np.nan), np.maximum(errors, floors))


def _shape_failures(array: NDArray, axes_known: bool) -> Iterator[str]:
    n_chains, n_draws = array.shape[:2]
    if n_draws < MIN_DRAWS:
        yield f"The chains are too short to judge: {n_draws} draws each. Run them far longer."
    if n_chains > 4 * n_draws and not axes_known:
        yield f"The axes look swapped: {n_chains:,} chains of {n_draws:,} draws. {SWAP_ADVICE}"
    if n_chains == 1:
        yield "One chain cannot show a missed mode. Run four or more, from different starts."


def _divergence_failures(divergences: Any) -> Iterator[str]:
    counts = as_floats("divergences", 0 if divergences is None else divergences)
    if (counts < 0).any() or (counts % 1).any():
        raise ValueError("divergences must be a count, or a flag for each draw.")
    if counts.any():
        yield (
            f"The sampler diverged {counts.sum():,.0f} times, so there is a region that it cannot "
            "enter, and the means may be biased. Reparameterise, take smaller steps, or temper."
        )


def _copy_failures(arrays: list[NDArray]) -> Iterator[str]:
    if pair := repeated_chains(arrays):
        yield (
            f"Chains {pair[0]} and {pair[1]} are the same from halfway on, so they are not "
            "independent. Give each chain once, and its own key."
        )


def _variable_failures(
    measures: Measures,
    names: list[str],
    findings: Findings,
    n_chains: NDArray,
    max_r_hat: float,
    min_ess: float,
) -> Iterator[str]:
    r_hat, ess = measures.r_hat, np.minimum(measures.ess_bulk, measures.ess_tail)
    if (opening := measures.transient > 0).any():
        who, worst = subject(names, opening, measures.transient)
        yield (
            f"Warmup was left in: the first {measures.transient[worst]:.0f} draws of {who} lie "
            "beyond all later ones, and shift its mean. Drop them; detect_warmup says how many."
        )
    yield from _r_hat_failures(r_hat, names, findings, max_r_hat)
    if (frozen := measures.frozen_chain >= 0).any():
        who, worst = subject(names, frozen, r_hat)
        yield (
            f"Chain {measures.frozen_chain[worst]:.0f} is frozen in {who} while others move. "
            f"Check its start, or {findings.if_stuck}."
        )
    if (few := ess <= min_ess).any():
        who, worst = subject(names, few, -ess)
        kind = "bulk" if ess[worst] == measures.ess_bulk[worst] else "tail"
        yield (
            f"There are too few independent draws of {who}: {kind} ESS = {ess[worst]:.0f}, and "
            f"it should be over {min_ess:g}."
        ) + " The disagreement between the chains causes this." * int(r_hat[worst] > APART)
    # Slow chains can resemble one another by chance, so this is asked only of those that pass.
    lockstep = (measures.lockstep > np.minimum(1 + 0.8 * (n_chains - 1), 10)) & (n_chains > 1)
    if (lockstep := lockstep & ~few & (r_hat < max_r_hat)).any():
        who, _ = subject(names, lockstep, measures.lockstep)
        yield (
            f"The chains move in step in {who}, so they are not independent. Give each its "
            "own key; or, if the axes are swapped, pass array.swapaxes(0, 1)."
        )


def _r_hat_failures(
    r_hat: NDArray, names: list[str], findings: Findings, max_r_hat: float
) -> Iterator[str]:
    if (disagree := r_hat >= max_r_hat).any():
        who, worst = subject(names, disagree, r_hat)
        yield (
            f"The chains, or their halves, disagree about {who}: R-hat = {r_hat[worst]:.3f}, "
            f"and it should be under {max_r_hat:g}. If it stays high in a longer run, "
            f"{findings.if_stuck}."
        )
    if (constant := np.isnan(r_hat)).any() and findings.if_constant:
        who, _ = subject(names, constant)
        yield f"{who} is constant in every chain and cannot be judged. {findings.if_constant}"


def _advice(measures: Measures, findings: Findings, max_r_hat: float, min_ess: float) -> list[str]:
    """One figure for the length. ESS grows in proportion to it, and R̂ − 1 falls likewise."""
    r_hat = np.nanmax(np.concatenate([measures.r_hat, *findings.r_hats.values()]), initial=1)
    ess = np.nanmin(np.minimum(measures.ess_bulk, measures.ess_tail), initial=np.inf)
    factor = findings.too_short_by
    if r_hat <= APART and max_r_hat > 1 and (measures.frozen_chain < 0).all():
        factor = max(factor, min_ess / ess, (r_hat - 1) / (max_r_hat - 1))
    # The rates are noisy, and it is the worst of many variables that must pass.
    return [findings.advise(np.ceil(2 * factor))] if factor >= 1 and findings.advise else []


def _notes(
    measures: Measures, names: list[str], findings: Findings, left_out: list[str]
) -> Iterator[str]:
    if left_out:
        more = f" and {len(left_out) - 8:,} more" if len(left_out) > 8 else ""
        yield f"Left out, and not judged: {', '.join(left_out[:8])}{more}."
    if (heavy := measures.tail_index > HEAVY_TAIL).any() and not findings.bounded:
        who, _ = subject(names, heavy, measures.tail_index)
        yield (
            f"{who} has tails so heavy that its mean, and the error of that, are unreliable. "
            "Report quantiles, with diagnostics.quantile."
        )
