"""Choose how each part of a circuit is simulated, and run it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import rustworkx as rx

from qiskit_symorg.backends.chip import WIDEST_DENSITY_MATRIX, WIDEST_STATE_VECTOR, Qubits, qubit_graph
from qiskit_symorg.circuits.blocks import Block
from qiskit_symorg.core.errors import InputError, require_memory
from qiskit_symorg.simulation.evolve import evolve_from_zero, joining_late
from qiskit_symorg.simulation.shots.aer_methods import chain_order, sample_chain, sample_trajectories
from qiskit_symorg.simulation.shots.network import Network, plan_network, sample_network
from qiskit_symorg.simulation.shots.paired import last_layer, sample_paired
from qiskit_symorg.simulation.shots.program import Part
from qiskit_symorg.simulation.shots.sampling import (
    CACHE_ENTRIES,
    Bits,
    Settings,
    misread,
    sample,
    sample_untouched,
)
from qiskit_symorg.simulation.shots.window import Window, narrow_window, sample_window, window_channels

# Up to these widths a density matrix (8 MB) or a state vector (1 MB) is too cheap to weigh other methods.
ALWAYS_DENSE = 10
_ALWAYS_STATE_VECTOR = 16
# Past this, a batch of 16 trajectories takes over 30 MB for each copy, and Aer's own are no slower.
_WIDEST_WINDOW = 18
# Roughly nanoseconds: to prepare a gate, and to apply it to one amplitude or one entry of a density matrix.
_WINDOW_GATE_WORK, _AMPLITUDE_WORK, _ENTRY_WORK = 3e5, 3, 2
# The same where each shot has a matrix of its own, and to load one gate of one state into Aer.
_VARIANT_WORK, _OWN_MATRIX_WORK, _AER_GATE_WORK = 2e3, 6, 1e5
# One shot of two copies can need 2^pairs amplitudes: 8 MB here.
_MOST_PAIRS = 20
# A gate on an MPS costs about bond³, which at this bond is still below a gate on 2¹⁶ amplitudes.
_SMALL_BOND = 32

PREDICT_INSTEAD = (
    "For an experiment, Experiment.predict or `symorg predict` gives the noisy populations and breaking "
    "at this size, without shots."
)


@dataclass(frozen=True, eq=False)
class Method:
    """One part of a circuit, and the way it is simulated.

    Attributes:
        entries: The size of one state, in array entries.
        layer: For "paired", how many of the last groups join the separate states.
        order: For Aer's methods, the qubits along its chain.
        aer_method: For "trajectories".
        window: For "window", the order of the gates.
        network: For "network", the order of contraction.
        together: For these two, whether all states go at once. That suits many states of few shots each.
        reads: The qubits whose outcomes it gives, if not all those of the part that are measured.
    """

    kind: Literal["dense", "paired", "chain", "window", "network", "trajectories"]
    part: Part
    entries: float
    layer: int = 0
    order: list[int] = field(default_factory=list)
    aer_method: str = "matrix_product_state"
    window: Window | None = None
    network: Network | None = None
    together: bool = False
    reads: Qubits = ()

    def work(self, settings: int, shots: int) -> float:
        """Roughly the array entries that one state and its shots pass through."""
        if self.network:
            return (
                len(self.part.groups) * _VARIANT_WORK + self.network.work + 4 * shots * len(self.part.qubits)
            )
        if self.window:
            amplitudes = sum(2.0**width for width in self.window.widths)
            if self.together:
                return (
                    len(self.window.gates) * _VARIANT_WORK + settings * shots * _OWN_MATRIX_WORK * amplitudes
                )
            return (
                len(self.window.gates) * _WINDOW_GATE_WORK + settings * shots * _AMPLITUDE_WORK * amplitudes
            )
        passes = len(self.part.groups) * (settings * shots if self.kind == "trajectories" else 1)
        per_shot = 1.5**self.layer if self.kind == "paired" else len(self.part.qubits)
        return passes * max(self.entries, 1024) + settings * (self.entries / 16 + 4 * shots * per_shot)

    def sample(self, angles: np.ndarray, requests: list[Settings], rng: np.random.Generator) -> list[Bits]:
        """The outcomes of the part's measured qubits for each request, from the states at (rows, angles)."""
        requests = [settings.restricted(self.reads or self.part.qubits) for settings in requests]
        if not self.part.groups:
            return [sample_untouched(settings, rng) for settings in requests]
        results = [
            {qubit: np.empty((len(own.states), own.shots), dtype=bool) for qubit in own.axes}
            for own in requests
        ]
        variants = self.part.variants(angles)
        channels = window_channels(variants, self.part.mixed) if self.window else []
        blocks = [] if self.window or self.network else [block.rows(of) for block, of in variants]
        if self.part.mixed and self.kind == "dense":
            blocks = [Block(matrices.astype(np.float32), qubits) for matrices, qubits in blocks]
        evolved = self.kind in ("dense", "paired")
        batch = max(1, int(CACHE_ENTRIES // self.entries)) if evolved else len(angles) if self.together else 1
        for start in range(0, len(angles), batch):
            own_blocks = [block.rows(slice(start, start + batch)) for block in blocks]
            early, layer = own_blocks[: len(blocks) - self.layer], own_blocks[len(blocks) - self.layer :]
            clusters = evolve_from_zero(early, self.part.qubits, self.part.mixed) if evolved else []
            for request, result in zip(requests, results, strict=True):
                positions, settings = request.of_states(start, start + batch)
                if not len(positions):
                    continue
                if self.kind == "paired":
                    bits = sample_paired(clusters, layer, settings, rng)
                elif self.kind == "dense":
                    if self.part.mixed:
                        clusters[0].keep(settings.axes)
                    bits = sample(clusters[0], settings, rng)
                elif self.network:
                    bits = sample_network(variants, self.network, settings, rng)
                elif self.window:
                    own = (
                        channels if self.together else [(one.only(of[start]), 0 * of) for one, of in channels]
                    )
                    bits = sample_window(own, self.part, self.window, settings, rng)
                elif self.kind == "chain":
                    bits = sample_chain(own_blocks, self.order, settings, rng)
                else:
                    bits = sample_trajectories(own_blocks, self.order, settings, self.aer_method, rng)
                if not (self.kind in ("dense", "network") and self.part.mixed):
                    bits = misread(bits, settings, rng)
                for qubit, outcomes in result.items():
                    outcomes[positions] = bits[qubit]
        return results


def choose_method(
    part: Part, shots: int, z_shots: int | None, any_bond: bool, states: int = 1, one_basis: bool = False
) -> Method:
    """The quickest exact method, or a refusal where none fits.

    Args:
        shots: For each state, over all its bases.
        z_shots: The shots of each state, if all are taken in the Z basis.
        any_bond: Whether to try a matrix-product state even if it might not fit in memory.
        states: How many there are.
        one_basis: Whether each task measures all its states in one basis.
    """
    if any(part.detunings):
        return _detuned(part, shots)
    method, gates = _state_by_state(part, shots, z_shots, any_bond), len(part.groups)
    if method.kind in ("window", "trajectories"):
        each = method.work(1, shots)
    else:
        each = gates * (_AER_GATE_WORK if method.kind == "chain" else _ENTRY_WORK * method.entries)
    each -= gates * _WINDOW_GATE_WORK / states
    if each <= gates * _VARIANT_WORK:
        return method
    window = method.window or narrow_window([qubits for qubits, _ in part.groups])
    if max(window.widths) > _WIDEST_WINDOW:
        return method
    opened = part.with_openings()
    moving = narrow_window([qubits for qubits, _ in opened.groups])
    rivals = [Method("window", opened, 2.0 ** max(moving.widths), window=moving, together=True)]
    if method.kind == "dense" and part.mixed and one_basis:
        network = plan_network([qubits for qubits, _ in part.groups], window.gates, states)
        rivals.append(Method("network", part, network.entries, network=network, together=True))
    best = min(rivals, key=lambda rival: rival.work(1, shots))
    return best if best.work(1, shots) < each else method


def _detuned(part: Part, shots: int) -> Method:
    """Each shot has fields of its own, so only trajectories will do."""
    window = narrow_window([qubits for qubits, _ in part.groups])
    if (width := max(window.widths)) > _WIDEST_WINDOW:
        raise InputError(
            f"Detuning is simulated shot by shot on up to {_WIDEST_WINDOW} qubits at a time, and this "
            f"circuit needs {width}. Use fewer layers, or Execution(simulator='aer'), which is slow."
        )
    both = (Method("window", part, 2.0**width, window=window, together=own) for own in (False, True))
    return min(both, key=lambda method: method.work(1, shots))


def _state_by_state(part: Part, shots: int, z_shots: int | None, any_bond: bool) -> Method:
    width = len(part.qubits)
    if width <= ALWAYS_DENSE:
        return _dense(part)
    if part.mixed:
        window = narrow_window([qubits for qubits, _ in part.groups])
        moving = Method("window", part, 2.0 ** max(window.widths), window=window)
        if width <= WIDEST_DENSITY_MATRIX:
            dense_work = len(part.groups) * _ENTRY_WORK * 4.0**width
            return moving if moving.work(1, shots) < dense_work else _dense(part)
        if max(window.widths) <= _WIDEST_WINDOW:
            return moving
    if not part.mixed and z_shots is not None and (method := _paired(part, z_shots)):
        return method
    if not part.mixed and width <= _ALWAYS_STATE_VECTOR:
        return _dense(part)

    order, bond = chain_order(part)
    if width <= WIDEST_STATE_VECTOR and bond > _SMALL_BOND:
        if not part.mixed:
            return _dense(part)
        return Method("trajectories", part, 2.0**width, order=order, aer_method="statevector")
    if not any_bond:
        require_memory(
            32 * width * bond**2,
            f"A circuit that, with its routing, entangles {width} qubits this deeply",
            "Use fewer layers, or AerSimulator(method='matrix_product_state', "
            "matrix_product_state_max_bond_dimension=…), which truncates the state. " + PREDICT_INSTEAD,
        )
    return Method("trajectories" if part.mixed else "chain", part, 64 * min(bond, 64) ** 2, order=order)


def _dense(part: Part) -> Method:
    width = len(part.qubits)
    entries = (4 if part.mixed else 2) ** width
    if entries > CACHE_ENTRIES:
        require_memory(48 * entries, f"The state of {width} qubits", f"Use fewer qubits. {PREDICT_INSTEAD}")
    return Method("dense", _reordered(part, list(range(len(part.groups))), []), entries)


def _paired(part: Part, shots: int) -> Method | None:
    layer = last_layer(part)
    early = sorted(set(range(len(part.groups))) - set(layer))
    graph = qubit_graph(max(part.qubits) + 1, (part.groups[index][0] for index in early))
    widest = max(map(len, rx.connected_components(graph)))
    # On average half of the pairs hold a single one.
    quicker = np.log2(2**widest + shots * 1.5 ** len(layer)) < len(part.qubits)
    if not (quicker and len(layer) <= _MOST_PAIRS and widest <= _MOST_PAIRS):
        return None
    return Method("paired", _reordered(part, early, layer), 2 ** (widest + 1), len(layer))


def _reordered(part: Part, early: list[int], last: list[int]) -> Part:
    order = [early[index] for index in joining_late([part.groups[index][0] for index in early])]
    groups = [part.groups[index] for index in order + last]
    return replace(
        part, qubits=_along_paths(part.qubits, [qubits for qubits, _ in groups[: len(order)]]), groups=groups
    )


def _along_paths(qubits: Qubits, supports: list[Qubits]) -> Qubits:
    """The qubits in depth-first order from an end, which lays out a chain or a ring as a line."""
    neighbours: dict[int, set[int]] = {qubit: set() for qubit in qubits}
    for support in supports:
        for qubit in support:
            neighbours[qubit].update(support)
    order: dict[int, None] = {}
    stack = sorted(qubits, key=lambda qubit: -len(neighbours[qubit]))
    while stack:
        if (qubit := stack.pop()) not in order:
            order[qubit] = None
            stack.extend(sorted(neighbours[qubit]))
    return tuple(order)
