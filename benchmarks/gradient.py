"""One exact gradient of a mean squared error, against PennyLane's compiled routes and EstimatorQNN.

The first circuit is an RY encoder and two layers of an XY ring and RZ gates, with 4n weights, ⟨Z₀⟩ and 60
inputs. The second is the equivariant model of analysis/tic_tac_toe.py, on a batch of 15 boards.

Each side runs in a process of its own on one thread, and is timed in CPU seconds: the best of several
repeats, once compiled. --peer-python names an interpreter with pennylane, pennylane-catalyst and jax.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from _harness import header, in_own_process, peak_bytes, peer_options, publish, row

INPUTS, LAYERS = 60, 2
BOARDS = 15
PEERS = {"jax": "default.qubit under jax.jit", "catalyst": "lightning adjoint under Catalyst"}


def ring(n):
    return [(q, (q + 1) % n) for first in (0, 1) for q in range(first, n, 2)]


def ring_job(n):
    """Plain data, for the peers' interpreter. A gate's angle is factor × (weights or inputs)[position]."""
    gates, rng = [("ry", [q], "x", q, 1) for q in range(n)], np.random.default_rng(n)
    for first in range(0, 2 * n * LAYERS, 2 * n):
        gates += [("xx_plus_yy", edge, "w", first + at, 1) for at, edge in enumerate(ring(n))]
        gates += [("rz", [q], "w", first + n + q, 1) for q in range(n)]
    arrays = rng.normal(size=2 * n * LAYERS), rng.uniform(0, np.pi, (INPUTS, n)), rng.normal(size=(INPUTS, 1))
    return {"qubits": n, "gates": gates, "outputs": [[0]], "arrays": [array.tolist() for array in arrays]}


def board_job():
    sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "analysis"))
    from tic_tac_toe import CORNERS, EDGES, MIDDLE, network, samples

    model, gates = network(equivariant=True), []
    for gate in model.ansatz.data:
        (parameter,) = gate.params[0].parameters
        qubits = [model.ansatz.find_bit(qubit).index for qubit in gate.qubits]
        gates.append(
            (gate.name, qubits, parameter.vector.name, parameter.index, gate.params[0].gradient(parameter))
        )
    arrays = np.random.default_rng(9).normal(size=model.num_weights), *samples(0, BOARDS // 3)[0]
    return {
        "qubits": 9,
        "gates": gates,
        "outputs": [CORNERS, MIDDLE, EDGES],
        "arrays": [array.tolist() for array in arrays],
    }


def qiskit_parts(job):
    """The circuit, its inputs and its weights, and for each output the mean of Z over some qubits."""
    from qiskit import QuantumCircuit
    from qiskit.circuit import ParameterVector
    from qiskit.circuit.library import get_standard_gate_name_mapping
    from qiskit.quantum_info import SparsePauliOp

    n, standard = job["qubits"], get_standard_gate_name_mapping()
    circuit, vectors = (
        QuantumCircuit(n),
        {"x": ParameterVector("x", n), "w": ParameterVector("w", len(job["arrays"][0]))},
    )
    for name, qubits, vector, position, factor in job["gates"]:
        circuit.append(standard[name].base_class(factor * vectors[vector][position]), qubits)
    observables = [
        SparsePauliOp.from_sparse_list([("Z", [q], 1 / len(part)) for q in part], n)
        for part in job["outputs"]
    ]
    return circuit, vectors["x"], vectors["w"], observables


def ours(job):
    import qiskit_symorg as so

    circuit, inputs, _, observables = qiskit_parts(job)
    return so.Model(circuit, observables, input_params=inputs).gradient


def estimator_qnn(job):
    from qiskit_machine_learning.neural_networks import EstimatorQNN

    circuit, x, w, observables = qiskit_parts(job)
    network = EstimatorQNN(
        circuit=circuit, observables=observables, input_params=x, weight_params=w, default_precision=0
    )

    def gradient(weights, inputs, targets):
        residuals = network.forward(inputs, weights) - targets
        return 2 * np.tensordot(residuals, network.backward(inputs, weights)[1]) / targets.size

    return gradient


def pennylane_circuit(job):
    """The gates as a function of weights and features, and the observables."""
    import jax
    import pennylane as qml

    jax.config.update("jax_enable_x64", True)
    kinds = {
        "rx": qml.RX,
        "ry": qml.RY,
        "rz": qml.RZ,
        "cry": qml.CRY,
        "xx_plus_yy": lambda a, q: qml.IsingXY(-a, q),
    }

    def gates(weights, features):
        for name, qubits, vector, position, factor in job["gates"]:
            kinds[name](factor * (weights if vector == "w" else features)[..., position], qubits)

    return gates, [
        qml.dot([1 / len(part)] * len(part), [qml.Z(q) for q in part]) if part[1:] else qml.Z(part[0])
        for part in job["outputs"]
    ]


def jax_peer(job):
    import jax
    import pennylane as qml

    gates, observables = pennylane_circuit(job)

    @qml.qnode(qml.device("default.qubit", wires=job["qubits"]), interface="jax", diff_method="backprop")
    def node(weights, features):
        gates(weights, features)
        return [qml.expval(observable) for observable in observables]

    return jax.jit(jax.grad(lambda w, x, y: ((jax.numpy.stack(node(w, x), axis=-1) - y) ** 2).mean()))


def catalyst_peer(job):
    import catalyst
    import jax
    import pennylane as qml

    gates, observables = pennylane_circuit(job)

    @qml.qnode(qml.device("lightning.qubit", wires=job["qubits"]), diff_method="adjoint")
    def node(weights, features):
        gates(weights, features)
        values = tuple(qml.expval(observable) for observable in observables)
        return values if len(values) > 1 else values[0]

    def one_sample(weights, features, targets):
        if len(observables) == 1:  # The value then comes with the gradient, from one run.
            value, slopes = catalyst.value_and_grad(node, argnums=0)(weights, features)
            return 2 * (value - targets[0]) * slopes
        values, slopes = node(weights, features), catalyst.jacobian(node, argnums=0)(weights, features)
        return 2 * (jax.numpy.stack(values) - targets) @ jax.numpy.stack(slopes) / len(observables)

    @catalyst.qjit
    def gradient(weights, inputs, targets):
        return catalyst.vmap(one_sample, in_axes=(None, 0, 0))(weights, inputs, targets).mean(axis=0)

    return gradient


def time_side(side, job):
    """Run in the child process. The first call includes the side's imports and its compiling."""
    arguments = [np.array(array, float) for array in job["arrays"]]
    start = time.process_time()
    function = {"ours": ours, "qnn": estimator_qnn, "jax": jax_peer, "catalyst": catalyst_peer}[side](job)
    gradient = np.asarray(function(*arguments))
    first = time.process_time() - start
    samples = []
    for _ in range(1 if side == "qnn" else 5):
        start, calls = time.process_time(), 0
        while time.process_time() - start < 0.1:
            np.asarray(function(*arguments))
            calls += 1
        samples.append((time.process_time() - start) / calls)
    peak = peak_bytes()
    return {"first": first, "seconds": min(samples), "bytes": peak, "gradient": gradient.tolist()}


def qnn_line(job):
    """It runs every shifted circuit of every board in turn, so one board is timed."""
    weights, inputs, targets = job["arrays"]
    one = job | {"arrays": [weights, inputs[:1], targets[:1]]}
    peer, own, batch = (
        in_own_process(__file__, *call) for call in (("qnn", one), ("ours", one), ("ours", job))
    )
    np.testing.assert_allclose(peer["gradient"], own["gradient"], atol=1e-9, rtol=0)
    return (
        f"EstimatorQNN takes {peer['seconds']:.1f} s for one board: "
        f"{peer['seconds'] / own['seconds']:,.0f} times "
        f"as long as we do for one, and {peer['seconds'] / batch['seconds']:,.0f} "
        f"times as long as for {BOARDS}."
    )


def table_row(title, job, peer_python):
    own = in_own_process(__file__, "ours", job)
    peers = [in_own_process(__file__, side, job, python=peer_python) for side in PEERS] if peer_python else []
    for peer in peers:
        np.testing.assert_allclose(peer["gradient"], own["gradient"], atol=1e-10)
    times = [f"{1000 * peer['seconds']:.3g} ({peer['first']:.1f})" for peer in peers] or ["not run"] * 2
    ratio = f"{min(peer['seconds'] for peer in peers) / own['seconds']:.1f}" if peers else ""
    cells = [
        title,
        f"{1000 * own['seconds']:.3g} ({own['first']:.1f})",
        *times,
        ratio,
        f"{own['bytes'] / 1e6:.0f}",
    ]
    return row(*cells)


def main():
    options = peer_options(__file__, __doc__)
    if options.child:
        print(json.dumps(time_side(*options.child)))
        return
    in_own_process(__file__, "ours", ring_job(4))  # Fills Numba's cache.
    sizes = {4: options.peer_python}
    if not options.quick:
        sizes |= {8: options.peer_python, 12: options.peer_python, 16: None}
    lines = [
        "CPU ms a gradient, with the first call in brackets: seconds, imports and compiling included.",
        "",
        header("Circuit", "qiskit-symorg", *PEERS.values(), "Times as fast", "Our peak MB"),
        *(table_row(f"Ring of {n}", ring_job(n), python) for n, python in sizes.items()),
    ]
    if not options.quick:
        lines += [table_row("Tic-tac-toe", board_job(), options.peer_python), "", qnn_line(board_job())]
    publish(lines, options.out)


if __name__ == "__main__":
    main()
