"""One exact gradient of a mean squared error, against Qulacs, PennyLane's compiled routes and EstimatorQNN.

The ring is an RY encoder and two layers of XY and RZ gates, with 4n weights and ⟨Z₀⟩. Qulacs needs two gates
for each XY, so the CZ circuit has two layers of CZ, RY and RZ, which it has as they are. The last circuit is
the equivariant model of analysis/tic_tac_toe.py, on a batch of 15 boards.

Each side runs in a process of its own on one thread, and is timed in CPU seconds: the best of several
repeats, once compiled. --peer-python names an interpreter with qulacs, pennylane, pennylane-catalyst and jax.
"""

import json
import os
import platform
import sys
import time
from pathlib import Path

import numpy as np
from _harness import header, in_own_process, peak_bytes, peer_options, publish, row

INPUTS, LAYERS = 60, 2
BOARDS = 15
PEERS = {"jax": "default.qubit under jax.jit", "catalyst": "lightning adjoint under Catalyst"}
BATCHES = (1, 16, 256)
# Inputs times amplitudes that are timed. Both sides take further inputs one by one, so the time is scaled.
SLICES = {"ours": 2**21, "qulacs": 2**16}


def ring(n):
    return [(q, (q + 1) % n) for first in (0, 1) for q in range(first, n, 2)]


def ring_job(n, inputs=INPUTS, entangler="xy"):
    """Plain data, for the peers' interpreter. A gate's angle is factor × (weights or inputs)[position]."""
    gates, rng = [("ry", [q], "x", q, 1) for q in range(n)], np.random.default_rng(n)
    for first in range(0, 2 * n * LAYERS, 2 * n):
        if entangler == "xy":
            gates += [("xx_plus_yy", edge, "w", first + at, 1) for at, edge in enumerate(ring(n))]
            gates += [("rz", [q], "w", first + n + q, 1) for q in range(n)]
        else:
            gates += [("cz", edge, None, None, None) for edge in ring(n)]
            gates += [
                (name, [q], "w", first + at + q, 1) for name, at in (("rz", 0), ("ry", n)) for q in range(n)
            ]
    arrays = rng.normal(size=2 * n * LAYERS), rng.uniform(0, np.pi, (inputs, n)), rng.normal(size=(inputs, 1))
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
        angles = [factor * vectors[vector][position]] if vector else []
        circuit.append(standard[name].base_class(*angles), qubits)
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


def qulacs_peer(job):
    """Its quickest way: the encoder as fixed gates, and one run forwards for both ⟨Z₀⟩ and Z₀|ψ⟩.

    That takes about two thirds of the time of `backprop`. Qulacs turns by exp(+iaP/2).
    """
    import qulacs

    n, circuit, terms = job["qubits"], qulacs.ParametricQuantumCircuit(job["qubits"]), []
    for name, qubits, vector, position, factor in job["gates"]:
        if vector == "x":
            circuit.add_RY_gate(*qubits, 0)
        elif name == "cz":
            circuit.add_CZ_gate(*qubits)
        elif name == "xx_plus_yy":
            for pauli in (1, 2):
                circuit.add_parametric_multi_Pauli_rotation_gate(qubits, [pauli, pauli], 0)
                terms.append((position, -factor / 2))
        else:
            getattr(circuit, f"add_parametric_{name.upper()}_gate")(*qubits, 0)
            terms.append((position, -factor))
    jacobian = np.array([factor * np.eye(len(job["arrays"][0]))[position] for position, factor in terms])
    state, z = qulacs.QuantumState(n), qulacs.gate.Z(0)

    def gradient(weights, inputs, targets):
        for position, angle in enumerate((jacobian @ weights).tolist()):
            circuit.set_parameter(position, angle)
        residuals, slopes = [], []
        for features, (target,) in zip(inputs.tolist(), targets.tolist(), strict=True):
            for qubit, angle in enumerate(features):
                circuit.remove_gate(qubit)
                circuit.add_gate(qulacs.gate.RY(qubit, -angle), qubit)
            state.set_zero_state()
            circuit.update_quantum_state(state)
            residuals.append(2 * state.get_zero_probability(0) - 1 - target)
            z.update_quantum_state(state)
            slopes.append(circuit.backprop_inner_product(state))
        return np.dot(residuals, slopes) @ jacobian * (4 / len(inputs))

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


def arguments_of(job):
    return [np.array(array, float) for array in job["arrays"]]


def best_seconds(function, arguments, clock=time.process_time, enough=1.0):
    """Of up to five repeats of 30 ms or more, which end once they have taken `enough`. Then the gradient."""
    samples, begun = [], clock()
    while len(samples) < 5 and clock() - begun < enough:
        start, calls = clock(), 0
        while clock() - start < 0.03:
            gradient, calls = np.asarray(function(*arguments)), calls + 1
        samples.append((clock() - start) / calls)
    return min(samples), gradient.tolist()


def time_side(side, job):
    """The first call includes the side's imports and its compiling."""
    arguments, start = arguments_of(job), time.process_time()
    function = {"ours": ours, "qnn": estimator_qnn, "jax": jax_peer, "catalyst": catalyst_peer}[side](job)
    built, gradient = time.process_time(), np.asarray(function(*arguments)).tolist()
    first = time.process_time() - start
    # EstimatorQNN compiles nothing, and is too slow to repeat.
    seconds = start + first - built if side == "qnn" else best_seconds(function, arguments)[0]
    return {"first": first, "seconds": seconds, "bytes": peak_bytes(), "gradient": gradient}


def time_batches(side, circuits, environment):
    """For each circuit, the seconds of each of the `BATCHES`, and the gradient for one input."""
    os.environ.update(environment)
    results = []
    for entangler, n in circuits:
        job = ring_job(n, max(BATCHES), entangler)
        function, (weights, inputs, targets) = (
            {"ours": ours, "qulacs": qulacs_peer}[side](job),
            arguments_of(job),
        )
        if side == "ours":
            function(weights, inputs[:1], targets[:1])
        sizes = [min(batch, max(1, SLICES[side] >> n)) for batch in BATCHES]
        found = {
            size: best_seconds(function, (weights, inputs[:size], targets[:size]), enough=0.3)
            for size in set(sizes)
        }
        seconds = [found[size][0] * batch / size for size, batch in zip(sizes, BATCHES, strict=True)]
        results.append({"seconds": seconds, "gradient": found[1][1]})
    return results


def time_threads(n, inputs):
    """Wall seconds on one thread and on two."""
    from threadpoolctl import threadpool_limits

    job, found = ring_job(n, inputs), []
    function, arguments = ours(job), arguments_of(job)
    function(*arguments)
    for threads in (1, 2):
        with threadpool_limits(threads):
            found.append(best_seconds(function, arguments, time.perf_counter, enough=1.5))
    np.testing.assert_array_equal(found[0][1], found[1][1])
    return [seconds for seconds, _ in found]


def qulacs_table(circuits, peer_python):
    sides = [in_own_process(__file__, "batches", "ours", circuits, {})]
    if platform.machine() == "x86_64":
        avx2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
        sides.append(in_own_process(__file__, "batches", "ours", circuits, avx2))
    peers = in_own_process(__file__, "batches", "qulacs", circuits, {}, python=peer_python)
    yield header("Circuit", "Inputs", "qiskit-symorg", "Qulacs", "Times as fast", "With AVX2 alone")
    for (entangler, n), peer, *own in zip(circuits, peers, *sides, strict=True):
        for each in own:
            np.testing.assert_allclose(peer["gradient"], each["gradient"], atol=1e-10)
        for at, batch in enumerate(BATCHES):
            times = [f"{1000 * each['seconds'][at]:,.{3 if n < 12 else 1}f}" for each in (own[0], peer)]
            ratios = [f"{peer['seconds'][at] / each['seconds'][at]:.1f}" for each in own]
            yield row(f"{'Ring' if entangler == 'xy' else 'CZ circuit'} of {n}", batch, *times, *ratios)


def thread_table(sizes):
    yield header("Circuit", "Inputs", "Wall ms, one thread", "Two threads", "Times as fast")
    for n, inputs in sizes:
        one, two = in_own_process(__file__, "threads", n, inputs)
        yield row(f"Ring of {n}", inputs, 1000 * one, 1000 * two, one / two)


def qnn_line(job):
    """It runs every shifted circuit of every board in turn, so one board is timed."""
    weights, inputs, targets = job["arrays"]
    one = job | {"arrays": [weights, inputs[:1], targets[:1]]}
    peer, own, batch = (
        in_own_process(__file__, "side", *call) for call in (("qnn", one), ("ours", one), ("ours", job))
    )
    np.testing.assert_allclose(peer["gradient"], own["gradient"], atol=1e-9, rtol=0)
    return (
        f"EstimatorQNN takes {peer['seconds']:.1f} s for one board: "
        f"{peer['seconds'] / own['seconds']:,.0f} times "
        f"as long as we do for one, and {peer['seconds'] / batch['seconds']:,.0f} "
        f"times as long as for {BOARDS}."
    )


def table_row(title, job, peer_python, sides):
    own = in_own_process(__file__, "side", "ours", job)
    peers = {
        side: in_own_process(__file__, "side", side, job, python=peer_python) for side in sides if peer_python
    }
    for peer in peers.values():
        np.testing.assert_allclose(peer["gradient"], own["gradient"], atol=1e-10)
    found = [own, *map(peers.get, PEERS)]
    times = [f"{1000 * each['seconds']:.3g} ({each['first']:.1f})" if each else "not run" for each in found]
    ratio = f"{min(peer['seconds'] for peer in peers.values()) / own['seconds']:.1f}" if peers else ""
    return row(title, *times, ratio, f"{own['bytes'] / 1e6:.0f}")


def tables(quick, peer_python):
    yield "CPU ms a gradient, with the first call in brackets: seconds, imports and compiling included.\n"
    yield header("Circuit", "qiskit-symorg", *PEERS.values(), "Times as fast", "Our peak MB")
    # At 12 qubits JAX compiles for half a minute, and then takes over three times as long as Catalyst.
    for n, sides in ({4: PEERS} if quick else {4: PEERS, 8: PEERS, 12: ["catalyst"], 16: []}).items():
        yield table_row(f"Ring of {n}", ring_job(n), peer_python, sides)
    if not quick:
        yield table_row("Tic-tac-toe", board_job(), peer_python, PEERS)
        yield "\n" + qnn_line(board_job())
    if peer_python:
        widths = (
            {"xy": (4,), "cz": (14,)}
            if quick
            else {"xy": (4, 6, 8, 12, 14, 16, 20, 22), "cz": (4, 8, 14, 18)}
        )
        yield "\nCPU ms a gradient. Large batches are timed on a slice, and scaled.\n"
        yield from qulacs_table([(name, n) for name, own in widths.items() for n in own], peer_python)
    yield ""
    yield from thread_table([(12, 32)] if quick else [(12, 256), (16, 60), (20, 1), (22, 1)])


def main():
    options = peer_options(__file__, __doc__)
    if options.child:
        name, *arguments = options.child
        timers = {"side": time_side, "batches": time_batches, "threads": time_threads}
        print(json.dumps(timers[name](*arguments)))
        return
    if not options.quick:
        in_own_process(__file__, "side", "ours", ring_job(4))  # Fills Numba's cache.
    publish(tables(options.quick, options.peer_python), options.out)


if __name__ == "__main__":
    main()
