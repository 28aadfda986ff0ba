"""A user's Aer simulator: the noise of its model, and whether the fast simulation can stand in for it."""

from __future__ import annotations

from typing import Any

import numpy as np
import rustworkx as rx
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit.synthesis.one_qubit.one_qubit_decompose import ONE_QUBIT_EULER_BASIS_GATES
from qiskit.transpiler import CouplingMap, PassManager, Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qiskit_symorg.backends import aer_internals
from qiskit_symorg.backends.channels import Channels
from qiskit_symorg.backends.chip import (
    ONE_QUBIT_GATES,
    STANDARD_GATES,
    TWO_QUBIT_GATES,
    Qubits,
    placed_operations,
    qubit_graph,
)
from qiskit_symorg.core.composites import Composite
from qiskit_symorg.core.errors import InputError

_EXACT_METHODS = (None, "statevector", "density_matrix", "matrix_product_state", "stabilizer")
# How the names begin of the options that change Aer's speed or output, and not its distribution.
_HARMLESS_OPTIONS = (
    "shot", "seed_", "memory", "noise_model", "precision", "device", "executor", "max_", "fusion_",
    "blocking_", "batched_", "statevector_", "mps_", "runtime_", "enable_truncation", "cuStateVec_",
)  # fmt: skip


class ModelChannels(Channels):
    """The noise of an Aer `NoiseModel`.

    As in Aer, a labelled gate gets the error of its label and never that of its name, and an error on given
    qubits replaces the one for all. `of_device` marks a model that the user did not write, for which
    circuits are compiled as for any device.
    """

    def __init__(self, model: NoiseModel, of_device: bool = False) -> None:
        self.model, self.of_device = model, of_device
        self.errors, self.misreadings = aer_internals.gate_errors(model), aer_internals.readout_errors(model)
        self.passes = aer_internals.noise_passes(model)
        self.has_own_passes = not all(map(aer_internals.relaxes_in_delays, self.passes))
        self.noisy = {key for key, _ in self.errors} - {"measure"}
        self.has_gate_noise = bool(self.noisy)

    def describe(self) -> Any:
        errors = [
            sorted((*where, aer_internals.error_digest(error)) for where, error in self.errors.items()),
            sorted((at, error.probabilities.tolist()) for at, error in self.misreadings.items()),
        ]
        return [errors, list(map(aer_internals.describe_pass, self.passes)), self.model.basis_gates]

    def decorate(self, circuit: QuantumCircuit, measured: Qubits = ()) -> QuantumCircuit:
        return PassManager(self.passes).run(circuit) if "delay" in circuit.count_ops() else circuit

    def key(self, item: CircuitInstruction) -> str:
        return item.name if item.name in ("reset", "measure", "barrier") else item.label or item.name

    def _entry(self, key: str, qubits: Qubits) -> tuple[str, Qubits]:
        return (key, qubits) if (key, qubits) in self.errors else (key, ())

    def after(self, key: str, qubits: Qubits) -> np.ndarray | None:
        error = self.errors.get(self._entry(key, qubits))
        return None if error is None else aer_internals.error_matrix(error)

    def readout(self, qubit: int) -> tuple[float, float]:
        error = self.misreadings.get((qubit,), self.misreadings.get(()))
        return (0.0, 0.0) if error is None else (error.probabilities[0][1], error.probabilities[1][0])

    def spoken_of(self, circuit: QuantumCircuit) -> set[str]:
        """Those with noise, and the other basis gates.

        Where the circuit holds no noisy gate of a size, the basis gates of that size are left out, so that
        they can be compiled to the noisy ones.
        """
        held = set(circuit.count_ops())
        if self.has_own_passes:
            return held | self.noisy
        if self.of_device or not self.noisy:
            return set()
        basis = set(self.model.basis_gates)
        translated = held - basis - self.noisy - {"barrier", "delay"}
        replaceable = _turns_any_way(basis if translated else self.noisy | {"rz"})
        if replaceable and not held & self.noisy & ONE_QUBIT_GATES:
            basis -= ONE_QUBIT_GATES
        if self.noisy & TWO_QUBIT_GATES and not held & self.noisy & TWO_QUBIT_GATES:
            basis -= TWO_QUBIT_GATES
        return self.noisy | basis

    def check_taken_apart(self, whole: Composite) -> None:
        """Aer can run a subcircuit only once it is transpiled, so there its label exempts nothing either."""
        key = whole.label or whole.name
        exempt = whole.label and whole.name and self.noisy and not self.of_device
        if key in self.noisy or exempt:
            effect = "error on it" if key in self.noisy else "exemption of its label"
            raise InputError(
                f"The gate {key!r} is built from others, and taking it apart would lose the noise "
                f"model's {effect}. Give it as a matrix, circuit.unitary(Operator(gate), qubits, "
                f"label={key!r}), or put the labels and errors on its parts."
            )

    def _gates(self, circuits: list[QuantumCircuit]) -> list[tuple[str, str, Qubits]]:
        """The key, name and qubits of each distinct instruction that Aer can put noise on."""
        gates = {
            (self.key(item), name, qubits)
            for circuit in circuits
            for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True)
            if name != "barrier"
        }
        return sorted(gates)

    def doubt(self, circuits: list[QuantumCircuit], twirled: bool) -> str | None:
        gates = self._gates(circuits)
        if type(self.model) is not NoiseModel:
            return f"the noise model is a {type(self.model).__name__}"
        if self.has_own_passes and any(name == "delay" for _, name, _ in gates):
            return "the noise model has passes of its own"
        for key, name, qubits in gates:
            error = self.errors.get(self._entry(key, qubits))
            if error is None:
                continue
            if error.num_qubits != len(qubits) or (key == "measure" and name != "measure"):
                return f"the error on {key!r} was not made for {name}"
            if not aer_internals.is_plain(error):
                return f"the error on {key!r} is of an unusual kind"
        return None

    def untouched(self, circuits: list[QuantumCircuit]) -> list[str]:
        if shared := [qubits for qubits in self.misreadings if len(qubits) > 1]:
            raise InputError(
                f"The noise model has one readout error for qubits {list(shared[0])} together, which Aer "
                "ignores. Give each qubit its own."
            )
        gates = self._gates(circuits)
        self._check_applies(gates)
        for name in sorted(self.noisy & TWO_QUBIT_GATES):
            self._check_couplers(name, [at for key, _, at in gates if key == name and len(at) == 2])
        if self.of_device:
            return []
        notes = []
        if absent := self._absent(gates):
            notes.append(f"The noise model's errors on {_listed(absent)} touch no gate of the circuits.")
        if self.has_own_passes and not any(name == "delay" for _, name, _ in gates):
            notes.append("The noise model's passes touch no gate: Aer runs them only where there is a delay.")
        return notes

    def _absent(self, gates: list[tuple[str, str, Qubits]]) -> list[str]:
        """The names and labels whose errors apply nowhere, and then the other errors that do not."""
        used = {self._entry(key, at) for key, _, at in gates} & self.errors.keys()
        keys, read = {key for key, _ in used}, {at for _, name, at in gates if name == "measure"}
        return [
            *sorted({key for key, _ in self.errors} - keys),
            *(f"{key} on {list(at)}" for key, at in sorted(self.errors.keys() - used) if key in keys and at),
            *(f"the readout of {list(at)}" for at in self.misreadings if at and at not in read),
        ]

    def _check_applies(self, gates: list[tuple[str, str, Qubits]]) -> None:
        """Refuse a model whose two-qubit errors miss the two-qubit gates, or of which nothing applies.

        A gate that its label exempts from an error is not missed.
        """
        reached = {own for *keys, at in gates for own in keys if self._entry(own, at) in self.errors}
        noisy = self.noisy & TWO_QUBIT_GATES or self.noisy
        missed = [(name, at) for key, name, at in gates if key not in reached and name != "measure"]
        if noisy <= TWO_QUBIT_GATES:
            missed = [(name, at) for name, at in missed if name in TWO_QUBIT_GATES]
        elif self.misreadings or self.passes or reached:
            return
        if noisy and missed and not reached & noisy:
            raise InputError(
                f"The noise model's errors on {', '.join(sorted(noisy))} touch no gate of the compiled "
                f"circuits, which hold {_listed([f'{name} on {list(at)}' for name, at in missed])}. Put the "
                "errors on those gates and qubits, in that order, or use Noise(…).backend(n)."
            )

    def _check_couplers(self, name: str, pairs: list[Qubits]) -> None:
        """A device's errors on a simulator without its coupling map leave the other pairs perfect."""
        bare = [pair for pair in pairs if self._entry(name, pair) not in self.errors]
        if not bare:
            return
        noisy = [at for key, at in self.errors if key == name]
        graph = qubit_graph(max(map(max, noisy + bare)) + 1, noisy)
        for a, b in bare:
            if rx.has_path(graph, a, b):
                raise InputError(
                    f"The circuit has {name} on qubits {[a, b]}, where the noise model has no error, "
                    "though it has errors on the way between them. Give the simulator the device's "
                    "coupling_map, or run on the device's snapshot itself."
                )


def _listed(items: list[str], most: int = 8) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if items[most:] else "")


def option_doubt(simulator: AerSimulator) -> str | None:
    """An option that may change Aer's distribution, as truncating does; None if all are known not to."""
    for name, value in aer_internals.changed_options(simulator).items():
        if not (name.startswith(_HARMLESS_OPTIONS) or (name == "method" and value in _EXACT_METHODS)):
            return f"the simulator has {name}={value!r}"
    return None


def aer_couplers(simulator: AerSimulator) -> list[list[int]] | None:
    """Aer keeps its coupling map as it was given: as a list of pairs, or as a `CouplingMap`."""
    return [list(map(int, pair)) for pair in simulator.configuration().coupling_map or ()] or None


def noisy_target(simulator: AerSimulator) -> Target:
    """What to compile to, for a simulator with no target of its own."""
    model, couplers = simulator.options.get("noise_model"), aer_couplers(simulator)
    gates = set(simulator.configuration().basis_gates) & set(STANDARD_GATES)
    if model is not None and gates & set(model.noise_instructions):
        gates = _prefer_noisy(gates, set(model.noise_instructions))
    elif not couplers:
        gates = set(STANDARD_GATES)  # the local simulation runs these as they are
    coupling = CouplingMap(couplers) if couplers else None
    return Target.from_configuration([*sorted(gates), "measure", "delay"], coupling_map=coupling)


def _prefer_noisy(gates: set[str], noisy: set[str]) -> set[str]:
    """Drop noiseless gates that noisy ones can replace, so that compiling cannot sidestep the noise.

    Aer adds rz, sx and cx to the basis of every noise model, whichever gates the model names.
    """
    if gates & noisy & (TWO_QUBIT_GATES - {"swap"}):
        gates = gates - (TWO_QUBIT_GATES - noisy)
    kept = (gates & noisy & ONE_QUBIT_GATES) | (gates & {"rz", "u1", "p"})
    if _turns_any_way(kept):
        gates = gates - (ONE_QUBIT_GATES - kept)
    return gates


def _turns_any_way(gates: set[str]) -> bool:
    """Say whether Qiskit can write any one-qubit gate in these. With free angles, ry and rz do not do."""
    return any(gates.issuperset(own) for name, own in ONE_QUBIT_EULER_BASIS_GATES.items() if name != "ZYZ")
