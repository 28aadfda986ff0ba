"""Ready-made circuits: equivariant layers, with or without breaking fields, an encoder, and evolutions."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, cycle, groupby

from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterExpression, ParameterVector
from qiskit.circuit.library import XXPlusYYGate

from qiskit_symorg.circuits.equivariant import append_parts, direction, twirled_parts
from qiskit_symorg.circuits.normalise import normalise
from qiskit_symorg.core.errors import InputError, finite_array, suggest, whole_number
from qiskit_symorg.symmetries.base import Symmetry, checked_symmetry
from qiskit_symorg.symmetries.twirling import PauliString, TooWideError, Twirl

_MODELS = ("xy", "heisenberg")


def xy(num_qubits: int, layers: int = 2, *, ring: bool = False, breaking: bool = False) -> QuantumCircuit:
    """Layers of exp(−i w (XX + YY)/4) on each edge and RZ(w) on each qubit, which keep U(1).

    Even edges come first, then odd ones. With `breaking`, each layer ends in RX(w) on each qubit. Every
    gate has its own element of the `ParameterVector` w, in the order of the gates.
    """
    return _layers("xy", num_qubits, layers, ring, ["rz", "rx"] if breaking else ["rz"])


def heisenberg(
    num_qubits: int, layers: int = 2, *, ring: bool = False, breaking: bool = False
) -> QuantumCircuit:
    """Layers of exp(−i w (XX + YY + ZZ)/4) on each edge, which keep SU(2).

    Edges and weights are ordered as in `xy`. With `breaking`, each layer ends in RZ(w) on each qubit and
    then RX(w) on each qubit.
    """
    return _layers("heisenberg", num_qubits, layers, ring, ["rz", "rx"] if breaking else [])


def equivariant(
    symmetry: Symmetry,
    layers: int = 2,
    *,
    paulis: Sequence[str] = ("XX", "YY", "ZZ", "X", "Y", "Z"),
    edges: Iterable[Sequence[int]] | None = None,
) -> QuantumCircuit:
    """Layers of exp(−i w h/2) for any group, where h is the mean over the group of a Pauli string.

    Each distinct h that is not 0 is scaled to a largest coefficient of 1, and has its own element of the
    `ParameterVector` w in each layer.

    Args:
        symmetry: The group, which also gives the number of qubits.
        layers: The number of layers.
        paulis: The strings, in order: one letter for every qubit, or two for the ends of every edge.
        edges: Pairs of qubits; by default those of a line, as in `xy`.

    >>> from qiskit_symorg import Translation
    >>> circuit = equivariant(Translation(4), layers=1, paulis=["ZZ", "X"])
    >>> circuit.num_parameters, dict(circuit.count_ops())
    (2, {'rzz': 4, 'rx': 4})
    """
    twirl, gates, too_wide = Twirl(checked_symmetry(symmetry)), {}, {}
    for seed in _seeds(symmetry.num_qubits, paulis, edges):
        try:
            if (mean := twirl({seed: 1.0})) and direction(mean) not in gates:
                gates[direction(mean)] = twirled_parts({seed: 0.5 / max(map(abs, mean.values()))}, twirl)
        except TooWideError as error:
            too_wide["".join(dict(seed).values())] = error
    reasons = " ".join(f"{letters} is left out: {error}." for letters, error in too_wide.items())
    if not gates:
        raise InputError(
            f"None of paulis leaves a gate that commutes with {symmetry!r}. {reasons or 'Give others.'}"
        )
    if reasons:
        warnings.warn(reasons, stacklevel=2)
    circuit = QuantumCircuit(symmetry.num_qubits)
    for weight, parts in zip(
        ParameterVector("w", whole_number("layers", layers) * len(gates)), cycle(gates.values())
    ):
        append_parts(circuit, parts, weight)
    return normalise(circuit, "equivariant").circuit


def _seeds(
    num_qubits: int, paulis: Sequence[str], edges: Iterable[Sequence[int]] | None
) -> list[PauliString]:
    if edges is None:
        edges = chain(*_edge_layers(num_qubits, ring=False)) if num_qubits > 1 else []
    pairs = [list(edge) if isinstance(edge, Iterable) else [edge] for edge in edges]
    for pair in pairs:
        ends = {whole_number("Each qubit in edges", end, minimum=0, maximum=num_qubits - 1) for end in pair}
        if not len(ends) == len(pair) == 2:
            raise InputError(f"edges holds {pair}. Give pairs of different qubits, such as [(0, 1), (1, 2)].")
    seeds = []
    for given in [paulis] if isinstance(paulis, str) else paulis:
        if not isinstance(given, str) or not re.fullmatch("[XYZ]{1,2}", letters := given.upper()):
            raise InputError(
                f"paulis holds {given!r}. Give one or two of the letters X, Y and Z, such as 'ZZ'."
            )
        places = pairs if len(letters) == 2 else [[qubit] for qubit in range(num_qubits)]
        seeds += [tuple(sorted(zip(place, letters, strict=True))) for place in places]
    return seeds


def ry_encoder(num_qubits: int) -> QuantumCircuit:
    """RY(x[q]) on each qubit q."""
    circuit = QuantumCircuit(whole_number("num_qubits", num_qubits), name="ry_encoder")
    for qubit, angle in enumerate(ParameterVector("x", num_qubits)):
        circuit.ry(angle, qubit)
    return circuit


def evolution(
    num_qubits: int,
    model: str = "xy",
    *,
    trotter_steps: int,
    ring: bool = False,
    fields: Mapping[str, Sequence[float] | float] | None = None,
) -> QuantumCircuit:
    """exp(−i t H) in second-order steps, with t as the one parameter, named time.

    H is the sum over edges of XX + YY ("xy") or XX + YY + ZZ ("heisenberg"), plus the fields. Each edge is
    one whole block, so without fields the symmetry is exact however coarse the steps.

    Args:
        num_qubits: On a line, or a ring.
        model: "xy" or "heisenberg".
        trotter_steps: The error falls with its square, and the depth grows in proportion.
        ring: Whether the last qubit is coupled to the first.
        fields: For "x", "y" or "z", the coefficient of that Pauli on each qubit, or one for all.
    """
    if model not in _MODELS:
        raise InputError(f"model is {model!r}. {suggest(str(model), _MODELS)}")
    edges = _edge_layers(num_qubits, ring)
    if not isinstance(fields, Mapping | None):
        raise InputError(f"fields is {fields!r}. Give the strengths by axis, such as {{'x': 0.5}}.")
    strengths = {}
    for axis, given in (fields or {}).items():
        if axis not in ("x", "y", "z"):
            raise InputError(f"fields has the key {axis!r}. Choose from 'x', 'y' and 'z'.")
        values = finite_array(f"fields[{axis!r}]", given)
        if values.shape not in ((), (num_qubits,)):
            raise InputError(f"fields[{axis!r}] has shape {values.shape}. Give one number, or {num_qubits}.")
        strengths[axis] = values.tolist() if values.ndim else [float(values)] * num_qubits

    # Half steps that meet are merged, so the costly edge layers go at the two ends of the sweep.
    sweep: list[int | str] = [0, *strengths, *range(1, len(edges))]
    halves = (sweep + sweep[::-1]) * whole_number("trotter_steps", trotter_steps)
    circuit, time = QuantumCircuit(num_qubits, name=f"{model}_evolution"), Parameter("time")
    for part, run in groupby(halves):
        share = len(list(run)) / (2 * trotter_steps)
        if isinstance(part, int):
            for edge in edges[part]:
                _exchange(circuit, model, 4 * share * time, edge)
        else:
            for qubit, strength in enumerate(strengths[part]):
                if strength:
                    getattr(circuit, f"r{part}")(2 * strength * share * time, qubit)
    return circuit


def _edge_layers(num_qubits: int, ring: bool) -> list[list[tuple[int, int]]]:
    """The edges, in sets that share no qubit."""
    whole_number("num_qubits", num_qubits, minimum=2)
    layers = [[(qubit, qubit + 1) for qubit in range(first, num_qubits - 1, 2)] for first in (0, 1)] + [[]]
    if ring and num_qubits > 2:
        layers[1 + num_qubits % 2].append((num_qubits - 1, 0))
    return [layer for layer in layers if layer]


def _exchange(circuit: QuantumCircuit, model: str, angle: ParameterExpression, edge: tuple[int, int]) -> None:
    """Append exp(−i angle (XX + YY)/4), with ZZ in the sum for the Heisenberg model."""
    circuit.append(XXPlusYYGate(angle), edge)
    if model == "heisenberg":
        circuit.rzz(angle / 2, *edge)


def _layers(model: str, num_qubits: int, layers: int, ring: bool, rotations: list[str]) -> QuantumCircuit:
    edges = list(chain(*_edge_layers(num_qubits, ring)))
    count = whole_number("layers", layers) * (len(edges) + len(rotations) * num_qubits)
    circuit, weights = QuantumCircuit(num_qubits, name=model), iter(ParameterVector("w", count))
    for _ in range(layers):
        for edge in edges:
            _exchange(circuit, model, next(weights), edge)
        for rotation in rotations:
            for qubit in range(num_qubits):
                getattr(circuit, rotation)(next(weights), qubit)
    return circuit
