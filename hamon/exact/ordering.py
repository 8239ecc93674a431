"""Find an order in which to sum spins out that keeps the frontier small.

The *frontier* is the set of spins that are not yet summed out but have a neighbour that is.
The transfer sweep keeps a table with one entry per frontier state, so its cost is 2^frontier.
"""

import heapq
import itertools
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from hamon.ising import graphs
from hamon.ising.model import Ising

MAX_FRONTIER = 23
CHEAP = 2**12  # table entries per spin at which looking for a better order no longer pays


def sweep_order(model: Ising) -> list[int]:
    """The cheapest of several orders for each connected part, or a refusal."""
    edges = model.edges[model.weights != 0]
    neighbours = graphs.neighbour_lists(edges, model.n_spins)
    part = sparse.csgraph.connected_components(graphs.adjacency(edges, model.n_spins))[1]
    order = []
    for members in np.split(np.argsort(part, kind="stable"), np.cumsum(np.bincount(part))[:-1]):
        best_cost, best = np.inf, None
        for candidate in _candidates(neighbours, members.tolist()):
            cost, tried = _measure(neighbours, candidate, best_cost)
            if cost < best_cost:
                best_cost, best = cost, tried
            if best_cost <= CHEAP * len(members):
                break
        if best is None:
            raise ValueError(
                f"model is too wide to solve exactly: every order tried puts over {MAX_FRONTIER} "
                "spins on the frontier. Solve a narrower model, or sample with hamon.nrpt."
            )
        order += best
    return order


def _measure(neighbours: list[list[int]], order: Iterator[int], limit: float) -> tuple[float, list]:
    """The total size of an order's tables; infinite as soon as it is too wide or too costly."""
    cost, done, frontier = 0, {}, set()  # type: (int, dict[int, None], set[int])
    for spin in order:
        done[spin] = None
        frontier.discard(spin)
        frontier.update(other for other in neighbours[spin] if other not in done)
        if len(frontier) > MAX_FRONTIER or cost >= limit:
            return np.inf, []
        cost += 2 ** len(frontier)
    return cost, list(done)


def _candidates(neighbours: list[list[int]], members: list[int]) -> Iterator[Iterator[int]]:
    """Orders to try. Each is made lazily, so that a hopeless one costs next to nothing."""
    yield iter(members)
    end = _breadth_first(neighbours, min(members, key=lambda spin: len(neighbours[spin])))[-1]
    from_end = _breadth_first(neighbours, end)
    yield _greedy(neighbours, end, newest_first=False)
    yield reversed(from_end)
    yield _greedy(neighbours, end, newest_first=True)
    for start in from_end[:: -max(1, len(members) // 16)]:
        yield _greedy(neighbours, start, newest_first=False)
        yield _greedy(neighbours, start, newest_first=True)


def _breadth_first(neighbours: list[list[int]], start: int) -> list[int]:
    order, seen = [start], {start}
    for spin in order:
        fresh = [other for other in neighbours[spin] if other not in seen]
        seen.update(fresh)
        order += fresh
    return order


def _greedy(neighbours: list[list[int]], start: int, newest_first: bool) -> Iterator[int]:
    """Always take the nearby spin that makes the frontier grow least."""
    reached: set[int] = set()  # on the frontier, or summed out
    done: set[int] = set()
    growth: dict[int, int] = {}
    age: dict[int, int] = {}
    clock = itertools.count(step=-1 if newest_first else 1)
    queue = [(0, 0, start)]

    def reach(spin: int) -> None:
        reached.add(spin)
        age[spin] = next(clock)
        # This spin now shrinks the frontier by leaving it, and no neighbour can add it again.
        for other in (spin, *neighbours[spin]):
            growth[other] = growth.get(other, len(neighbours[other])) - 1
            heapq.heappush(queue, (growth[other], age.setdefault(other, age[spin]), other))

    while queue:
        spin = heapq.heappop(queue)[2]
        if spin not in done:
            done.add(spin)
            yield spin
            for other in (spin, *neighbours[spin]):
                if other not in reached:
                    reach(other)
