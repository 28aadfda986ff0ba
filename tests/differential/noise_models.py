"""Seeded random noise models from all that Aer offers, each with a circuit that Aer runs as it is written."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Delay, Parameter, library
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Kraus, random_pauli_list, random_quantum_channel, random_unitary
from qiskit_aer import AerSimulator
from qiskit_aer import noise as aer

STANDARD = library.get_standard_gate_name_mapping()
ONE = ["x", "y", "z", "h", "s", "sdg", "t", "sx", "sxdg", "rx", "ry", "rz", "p", "u", "r", "id"]
TWO = ["cx", "cy", "cz", "swap", "ecr", "cp", "rxx", "ryy", "rzz", "rzx"]
THREE = ["ccx", "cswap"]
LABELS = ["mine", "ideal", "a b"]
OPTIONS = [
    *({"method": method} for method in ("statevector", "density_matrix", "matrix_product_state")),
    {"precision": "single"},
    {"fusion_enable": False, "enable_truncation": False},
    {"method": "matrix_product_state", "matrix_product_state_max_bond_dimension": 1},
    {"method": "matrix_product_state", "matrix_product_state_truncation_threshold": 0.3},
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def random_error(rng, width):
    """An error strong enough that a few thousand shots show whether it was applied."""
    p, q = rng.uniform(0.1, 0.4, 2)
    paulis = random_pauli_list(width, 2, seed=rng, phase=False)
    makers = [
        lambda: aer.depolarizing_error(p, width),
        lambda: aer.pauli_error([("X" * width, p), (paulis[0], q), ("I" * width, 1 - p - q)]),
        lambda: aer.PauliError(["Y" * width, paulis[0], "I" * width], [p, q, 1 - p - q]),
        lambda: aer.PauliLindbladError(["X" * width, paulis[0]], [p, q]),
        lambda: aer.coherent_unitary_error(random_unitary(2**width, rng).data),
        lambda: aer.mixed_unitary_error([(random_unitary(2**width, rng).data, p), (np.eye(2**width), 1 - p)]),
        lambda: aer.kraus_error(Kraus(random_quantum_channel(2**width, rank=2, seed=rng)).data),
    ]
    if width == 1:
        makers += [
            lambda: aer.reset_error(p, q),
            lambda: aer.amplitude_damping_error(p, q),
            lambda: aer.phase_damping_error(2 * p),
            lambda: aer.phase_amplitude_damping_error(p, q, 0.2),
            lambda: aer.thermal_relaxation_error(1, rng.uniform(0.3, 2), p, q),
            lambda: aer.QuantumError([(library.HGate(), p), (library.IGate(), 1 - p)]),
            lambda: aer.amplitude_damping_error(p).compose(aer.depolarizing_error(q, 1)),
        ]
    else:
        makers += [lambda: aer.amplitude_damping_error(2 * p).expand(aer.depolarizing_error(q, width - 1))]
    if rng.random() < 0.005:  # Aer builds this one, but cannot run it.
        return aer.depolarizing_error(p, width).compose(aer.PauliError(["X" * width], [1]))
    return pick(rng, makers)()


def random_case(seed):
    """A circuit, the values of its parameters, and a simulator."""
    rng = np.random.default_rng([seed, 7])
    width, options = int(rng.integers(2, 4)), pick(rng, OPTIONS) if rng.random() < 0.2 else {}
    if rng.random() < 0.12:
        device = _device(rng, width)
        gates = sorted(set(device.operation_names) - {"measure", "reset", "delay"})
        circuit = _circuit(rng, width, gates, list(device.coupling_map))
        model = aer.NoiseModel.from_backend(device, temperature=pick(rng, [0, 200]))
        simulator = AerSimulator.from_backend(device, noise_model=model, **options)
    else:
        gates = [*rng.choice(ONE, 3).tolist(), *rng.choice(TWO, 2).tolist(), "unitary"]
        circuit = _circuit(rng, width, gates + [pick(rng, THREE)] * (width == 3 and rng.random() < 0.4))
        simulator = AerSimulator(noise_model=_model(rng, circuit), **options)
    return circuit, rng.uniform(-3, 3, circuit.num_parameters), simulator


def _device(rng, width):
    """A line of qubits with short lives and poor gates."""
    line = [[q, q + 1] for q in range(width - 1)]
    basis = ["id", "rz", "sx", "x", pick(rng, ["cx", "cz", "ecr"])]
    device = GenericBackendV2(width, basis, coupling_map=line, seed=int(rng.integers(2**30)))
    for name in (*basis[2:], "id", "measure"):
        for properties in device.target[name].values():
            properties.error = rng.uniform(0.03, 0.15)
    return device


def _circuit(rng, width, gates, couplers=None):
    """Gates come singly, or twice in a row so that a transpiler would merge or cancel them."""
    circuit, free = QuantumCircuit(width), Parameter("w")
    for qubit in np.flatnonzero(rng.random(width) < 0.15).tolist():
        circuit.reset(qubit)
    for _ in range(rng.integers(4, 9)):
        name, wires = pick(rng, gates), rng.permutation(width).tolist()
        label = pick(rng, [*LABELS, gates[0]]) if rng.random() < 0.2 else None
        if name == "unitary":
            gate = library.UnitaryGate(random_unitary(2 ** int(rng.integers(1, width + 1)), rng), label)
        else:
            angles = [
                pick(rng, [0.0, rng.normal(), rng.normal(), free, 1 - free]) for _ in STANDARD[name].params
            ]
            gate = STANDARD[name].base_class(*angles, label=label)
        wires = pick(rng, couplers) if couplers and gate.num_qubits == 2 else wires[: gate.num_qubits]
        for _ in range(pick(rng, [1, 1, 2])):
            circuit.append(gate, wires)
        if (roll := rng.random()) < 0.12:
            circuit.delay(int(rng.integers(20, 100)), wires[0], unit="us")
        elif roll < 0.17:
            circuit.barrier()
    return circuit


def _model(rng, circuit):
    """Its basis holds the circuit's gates, so nothing has to be translated."""
    placed = [
        (item.label or item.name, [circuit.find_bit(qubit).index for qubit in item.qubits])
        for item in circuit.data
    ]
    placed += [("measure", [qubit]) for qubit in range(circuit.num_qubits)] + [("absent", [0]), ("tdg", [1])]
    model, given = aer.NoiseModel(list(circuit.count_ops())), set()
    for key, qubits in placed:
        size = STANDARD[key].num_qubits if key in STANDARD else len(qubits)
        if key in ("barrier", "ideal") or size != len(qubits) or rng.random() < 0.55:
            continue
        where = (key, *qubits) if rng.random() < 0.25 else (key,)
        if where in given:
            continue
        given.add(where)
        if where[1:]:
            model.add_quantum_error(random_error(rng, size), key, qubits, warnings=False)
        else:
            model.add_all_qubit_quantum_error(random_error(rng, size), key, warnings=False)
    for qubits in [None, *([qubit] for qubit in range(circuit.num_qubits))]:
        if rng.random() < 0.25:
            zero, one = rng.uniform(0, 0.3, 2)
            error = aer.ReadoutError([[1 - zero, zero], [one, 1 - one]])
            if qubits:
                model.add_readout_error(error, qubits, warnings=False)
            else:
                model.add_all_qubit_readout_error(error, warnings=False)
    if rng.random() < 0.2:
        # Aer has no public way to add a pass.
        model._custom_noise_passes.append(_noise_pass(rng, circuit.num_qubits))
    return model


def _noise_pass(rng, width):
    if rng.random() < 0.4:
        return aer.RelaxationNoisePass([1e-4] * width, [1.5e-4] * width, op_types=Delay)
    errors = {size: random_error(rng, size) for size in (1, 2, 3)}
    kinds = pick(rng, [Delay, library.UnitaryGate, [type(STANDARD[name].to_mutable()) for name in TWO]])
    return aer.LocalNoisePass(
        lambda gate, _: errors[gate.num_qubits], kinds, pick(rng, ["append", "prepend"])
    )
