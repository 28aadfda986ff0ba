"""One exact gradient of the squared error of ⟨Z₀⟩ over 60 inputs, against PennyLane's compiled routes.

The circuit is an RY encoder and two layers of an XY ring and RZ gates, with 4n weights. Each side runs in a
process of its own on one thread, and is timed in CPU seconds: the best of several repeats, once compiled.
The peers need an interpreter with pennylane, pennylane-catalyst and jax, given by --peer-python.
"""

import json
import time

import numpy as np
from _harness import header, in_own_process, peak_bytes, peer_options, publish, row

INPUTS, LAYERS = 60, 2
PEERS = {"jax": "default.qubit under jax.jit", "catalyst": "lightning adjoint under Catalyst"}


def ring(n):
    return [(q, (q + 1) % n) for first in (0, 1) for q in range(first, n, 2)]


def ours(n):
    import qiskit_symorg as so

    ansatz, encoder = so.ansatzes.xy(n, LAYERS, ring=True), so.ansatzes.ry_encoder(n)
    return so.Model(ansatz, "I" * (n - 1) + "Z", encoder).gradient


def pennylane_node(n, device, **options):
    import jax
    import pennylane as qml

    jax.config.update("jax_enable_x64", True)

    @qml.qnode(qml.device(device, wires=n), **options)
    def node(weights, features):
        for qubit in range(n):
            qml.RY(features[..., qubit], qubit)
        for layer in range(LAYERS):
            for position, edge in enumerate(ring(n)):
                qml.IsingXY(-weights[2 * n * layer + position], edge)
            for qubit in range(n):
                qml.RZ(weights[2 * n * layer + n + qubit], qubit)
        return qml.expval(qml.Z(0))

    return node


def jax_peer(n):
    import jax

    node = pennylane_node(n, "default.qubit", interface="jax", diff_method="backprop")
    return jax.jit(jax.grad(lambda weights, inputs, targets: ((node(weights, inputs) - targets) ** 2).mean()))


def catalyst_peer(n):
    import catalyst

    node = pennylane_node(n, "lightning.qubit", diff_method="adjoint")

    def one_sample(weights, features, target):
        value, slopes = catalyst.value_and_grad(node, argnums=0)(weights, features)
        return 2 * (value - target) * slopes

    @catalyst.qjit
    def gradient(weights, inputs, targets):
        return catalyst.vmap(one_sample, in_axes=(None, 0, 0))(weights, inputs, targets).mean(axis=0)

    return gradient


def time_side(side, n):
    """Run in the child process. The first call includes the side's imports and its compiling."""
    rng = np.random.default_rng(n)
    arguments = rng.normal(size=2 * n * LAYERS), rng.uniform(0, np.pi, (INPUTS, n)), rng.normal(size=INPUTS)
    start = time.process_time()
    function = {"ours": ours, "jax": jax_peer, "catalyst": catalyst_peer}[side](n)
    gradient = np.asarray(function(*arguments))
    first = time.process_time() - start
    samples = []
    for _ in range(5):
        start, calls = time.process_time(), 0
        while time.process_time() - start < 0.1:
            np.asarray(function(*arguments))
            calls += 1
        samples.append((time.process_time() - start) / calls)
    peak = peak_bytes()
    return {"first": first, "seconds": min(samples), "bytes": peak, "gradient": gradient.tolist()}


def table_row(n, peer_python):
    own = in_own_process(__file__, "ours", n)
    peers = [in_own_process(__file__, side, n, python=peer_python) for side in PEERS] if peer_python else []
    for peer in peers:
        np.testing.assert_allclose(peer["gradient"], own["gradient"], atol=1e-10)
    times = [f"{1000 * peer['seconds']:.3g} ({peer['first']:.1f})" for peer in peers] or ["not run"] * 2
    ratio = f"{min(peer['seconds'] for peer in peers) / own['seconds']:.1f}" if peers else ""
    cells = [
        n,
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
    in_own_process(__file__, "ours", 4)  # Fills Numba's cache.
    sizes = {4: options.peer_python}
    if not options.quick:
        sizes |= {8: options.peer_python, 12: options.peer_python, 16: None}
    lines = [
        "CPU ms a gradient, with the first call in brackets: seconds, imports and compiling included.",
        "",
        header("Qubits", "qiskit-symorg", *PEERS.values(), "Times as fast", "Our peak MB"),
        *(table_row(n, python) for n, python in sizes.items()),
    ]
    publish(lines, options.out)


if __name__ == "__main__":
    main()
