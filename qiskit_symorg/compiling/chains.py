"""The best chain of coupled qubits on a chip, also where it takes most of them."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import rustworkx as rx
from scipy.optimize import Bounds, LinearConstraint, milp

from qiskit_symorg.backends.chip import qubit_graph

_GAP = 0.1
"""A chain this near the least error will do: proving the last few percent takes three times as long."""
_MOST_ROUNDS = 20
"""Of cutting off loops. Chains on IBM's snapshots took up to 8."""


def best_chain(
    size: int, qubit_costs: Mapping[int, float], coupler_costs: Mapping[tuple[int, int], float]
) -> list[int] | None:
    """The path of `size` qubits with the least total cost, in order; `None` if none is found.

    An integer program chooses couplers x, qubits y and two ends z, with Σ_(c at q) x_c = 2 y_q − z_q and
    Σ y = `size`. That also allows loops beside the path. Each loop L that turns up is forbidden by
    Σ_(c in L) x_c ≤ Σ_(q in L) y_q − y_k for every k in L, and the program is solved again.
    """
    qubits, couplers = list(qubit_costs), list(coupler_costs)
    incidence = np.array([[qubit in pair for pair in couplers] for qubit in qubits], dtype=float)
    one, none = np.eye(len(qubits)), np.zeros_like(incidence)
    used, ends = np.hstack([none, one, 0 * one]), np.hstack([none, 0 * one, one])
    rules = [
        LinearConstraint(np.hstack([incidence, -2 * one, one]), 0, 0),
        LinearConstraint(ends - used, ub=0),
        LinearConstraint([used.sum(axis=0), ends.sum(axis=0)], [size, 2], [size, 2]),
    ]
    costs = np.concatenate([list(coupler_costs.values()), list(qubit_costs.values()), np.zeros(len(qubits))])
    for _ in range(_MOST_ROUNDS):
        found = milp(
            costs, constraints=rules, integrality=1, bounds=Bounds(0, 1), options={"mip_rel_gap": _GAP}
        )
        if found.x is None:
            return None
        chosen = [pair for pair, taken in zip(couplers, found.x, strict=False) if taken > 0.5]
        graph = qubit_graph(max(qubits) + 1, chosen)
        loops = rx.cycle_basis(graph)
        if not loops:
            return along_chains(graph)[:size]
        for loop in loops:
            inside = np.isin(qubits, loop)
            slack = -used[inside].sum(axis=0)
            slack[: len(couplers)] = incidence[inside].sum(axis=0) == 2
            rules.append(LinearConstraint(slack + used[inside], ub=0))
    return None


def along_chains(graph: rx.PyGraph) -> list[int]:
    """The nodes of a graph of separate paths, from end to end of each, longest first; empty for any other."""
    if rx.cycle_basis(graph) or any(graph.degree(node) > 2 for node in graph.node_indices()):
        return []
    order: list[int] = []
    for path in sorted(rx.connected_components(graph), key=lambda path: (-len(path), min(path))):
        end = min(path, key=lambda node: (graph.degree(node), node))
        order += [node for (node,) in rx.bfs_layers(graph, [end])]
    return order
