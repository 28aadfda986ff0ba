"""Keep the transpiler from erasing, merging or translating the instructions that a noise model speaks of."""

from collections.abc import Callable

from qiskit import QuantumCircuit
from qiskit.circuit import Barrier, CircuitInstruction
from qiskit.providers import BackendV2
from qiskit.transpiler import Target

from qiskit_symorg.backends.channels import Channels
from qiskit_symorg.backends.chip import STANDARD_GATES, Qubits, placed_operations, with_instructions
from qiskit_symorg.backends.load import aer_noise
from qiskit_symorg.core.composites import wholes_of


class Shield:
    """Puts a barrier in the place of each such instruction while the transpiler runs.

    Args:
        coupled: The target, if it allows gates between some pairs of qubits only.
    """

    def __init__(self, backend: BackendV2, coupled: Target | None) -> None:
        noise = aer_noise(backend)
        self.channels, self.coupled = noise.channels if noise else Channels(), coupled

    def around(
        self, step: Callable[[QuantumCircuit], QuantumCircuit], circuit: QuantumCircuit
    ) -> QuantumCircuit:
        """`step(circuit)`, for a step that leaves every wire where it is."""
        hidden, kept = self.hide(circuit)
        result = step(hidden)
        if not kept:
            return result
        return with_instructions(
            result,
            [
                kept[item.label].replace(qubits=item.qubits) if item.label in kept else item
                for item in result.data
            ],
        )

    def hide(self, circuit: QuantumCircuit) -> tuple[QuantumCircuit, dict[str, CircuitInstruction]]:
        """The circuit with the barriers, and the instruction behind each barrier's label."""
        spoken = self.channels.spoken_of(circuit) - {"barrier"}
        if not spoken:
            return circuit, {}
        items = []
        kept: dict[str, CircuitInstruction] = {}
        for item, (name, qubits) in zip(circuit.data, placed_operations(circuit), strict=True):
            if name != "barrier" and not spoken.isdisjoint((name, item.label)) and self._fits(item, qubits):
                kept[label := f"shielded {len(kept)}"] = item
                item = CircuitInstruction(Barrier(len(qubits), label), item.qubits)
            items.append(item)
        return with_instructions(circuit, items), kept

    def _fits(self, item: CircuitInstruction, qubits: Qubits) -> bool:
        """On a chip, wide gates must be routed, and a plain gate turned to its coupler's direction."""
        if self.coupled is None:
            return True
        plain = item.name in STANDARD_GATES and not item.label
        return self.coupled.instruction_supported(item.name, qubits) if plain else len(qubits) <= 2

    def without_traces(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """Drop the labels that name composite gates, unless the noise speaks of those."""
        traces = {place: own for place, item in enumerate(circuit.data) if (own := wholes_of(item.label))}
        if not traces:
            return circuit
        items = list(circuit.data)
        for place, wholes in traces.items():
            for whole in wholes:
                self.channels.check_taken_apart(whole)
            operation = items[place].operation.to_mutable()
            operation.label = None
            items[place] = CircuitInstruction(operation, items[place].qubits)
        return with_instructions(circuit, items)

    def without_idle_resets(self, circuit: QuantumCircuit) -> QuantumCircuit:
        """An opening reset is held as an `id` labelled "reset". It stays only where it carries noise."""
        if "id" not in circuit.count_ops() or "reset" in self.channels.spoken_of(circuit):
            return circuit
        return with_instructions(
            circuit, [item for item in circuit.data if (item.name, item.label) != ("id", "reset")]
        )
