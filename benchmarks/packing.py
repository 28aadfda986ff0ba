"""Submitting a large plan to a 156-qubit device, against Qiskit's own transpiling and serialising.

Our side is all of `Experiment.submit`: compiling, packing, writing the folder, and IBM's client talking to
the tests' server on 127.0.0.1. Qiskit's side transpiles one circuit and builds one request in memory, with
its rows in the order that compresses best. The server's CPU time is left out, and it answers with random
bits, which make the largest folder.
"""

import json
import logging
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from _harness import argument_parser, header, peak_bytes, publish, row
from qiskit import QuantumCircuit, generate_preset_pass_manager
from qiskit.circuit import ParameterVector
from qiskit_ibm_runtime import RuntimeEncoder
from qiskit_ibm_runtime.executor_sampler.prepare import prepare
from qiskit_ibm_runtime.options_models import SamplerOptions
from qiskit_ibm_runtime.quantum_program.params_converters import QUANTUM_PROGRAM_PARAMS_CONVERTERS

import qiskit_symorg as so

sys.path.insert(0, str(Path(__file__).parent.parent))
from tests.jobs.ibm import server as ibm_server
from tests.jobs.ibm import server_device

QUBITS, SHOTS = 8, 48


class TimedServer(ibm_server.IBMServer):
    seconds = 0.0

    def answer(self, *request):
        answer = super().answer(*request)
        self.seconds += time.thread_time()  # Each request has a thread of its own.
        return answer


def random_bits(item, shots, rng):
    return {"meas": rng.integers(2, size=(*item.shape, shots, QUBITS), dtype=bool)}


def qiskit_request(backend, encoder, ansatz, inputs, weights, bases, variants):
    circuit = QuantumCircuit(QUBITS).compose(encoder).compose(ansatz)
    circuit.barrier()
    angles = ParameterVector("b", 2 * QUBITS)
    for qubit in range(QUBITS):
        for angle in angles[2 * qubit : 2 * qubit + 2]:
            circuit.rz(angle, qubit)
            circuit.sx(qubit)
    circuit.measure_all()
    compiled = generate_preset_pass_manager(2, backend, seed_transpiler=0).run(circuit)
    first, second = np.moveaxis(np.array([[0, 1], [-1, 1], [0, 2]])[bases], -1, 0)
    sequence, flip = np.divmod(variants, 2)
    turns = np.stack([first + 2 * sequence, (1 - 2 * sequence) * second + 2 * flip], axis=-1)
    turns = turns.reshape(-1, 2 * QUBITS) * np.pi / 2
    rows = np.hstack([turns, *(np.repeat(part, bases.shape[1], axis=0) for part in (weights, inputs))])
    program, options = prepare([(compiled, rows)], SamplerOptions(), SHOTS, backend=backend)
    model = QUANTUM_PROGRAM_PARAMS_CONVERTERS["v2.0"].encoder(program, options)
    return json.dumps(model.model_dump(mode="json"), cls=RuntimeEncoder)


def measure(server, steps, settings, repeats, scratch):
    rng = np.random.default_rng(1)
    ansatz, encoder = so.ansatzes.xy(QUBITS, ring=True), so.ansatzes.ry_encoder(QUBITS)
    weights, inputs = (rng.uniform(0, 3, (steps, part.num_parameters)) for part in (ansatz, encoder))
    trajectory = so.Trajectory(ansatz, weights, encoder=encoder, inputs=inputs)
    options = {"protocol": "shadows", "shots": settings * SHOTS, "settings": settings, "seed": 1}
    experiment = so.Experiment(trajectory, so.U1(QUBITS), probes=False, calibration=False, **options)
    bases = rng.integers(3, size=(steps, settings, QUBITS))

    ours, bare, twirled = [], [], []
    for repeat in range(repeats + 1):  # The first of each warms up, and the best counts.
        backend = server.service.backend(server.name)
        _ = backend.target
        for times, variants in ((bare, 0), (twirled, rng.integers(4, size=bases.shape))):
            start = time.process_time()
            qiskit_request(backend, encoder, ansatz, inputs, weights, bases, variants)
            times.append(time.process_time() - start)
        start = time.process_time() - server.seconds
        run = experiment.submit(backend, scratch / str(repeat))
        ours.append(time.process_time() - server.seconds - start)
    peak = peak_bytes()

    run.collect()
    stored = [path for path in run.directory.rglob("*") if path.is_file()]
    folder = sum(path.stat().st_size for path in stored if "calibration" not in path.name + path.parent.name)
    # One bit for each qubit of a shot, and two for each qubit of a basis.
    packed = run.data.num_shots * QUBITS / 8 + bases.size / 4
    return [
        ("CPU seconds to transpile and pack", min(ours[1:]), min(bare[1:]), "Qiskit"),
        ("The same", min(ours[1:]), min(twirled[1:]), "Qiskit, with the readout twirled as ours is"),
        ("Folder, MB", folder / 1e6, packed / 1e6, "packed bits and bases"),
        ("Peak memory of the process, MB", peak / 1e6, 1000, "the limit"),
    ]


def main():
    parser = argument_parser(__file__, __doc__)
    arguments = parser.parse_args()
    steps, settings, repeats = (8, 50, 1) if arguments.quick else (80, 500, 5)

    logging.getLogger("qiskit_ibm_runtime").setLevel(logging.ERROR)
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as scratch:
        patch.setattr(server_device, "sample", random_bits)
        with TimedServer("fez").serving(patch) as server:
            rows = measure(server, steps, settings, repeats, Path(scratch))
    lines = [
        f"{QUBITS} qubits × {steps} steps × {settings} bases × {SHOTS} shots on 156 qubits\n",
        header("Quantity", "qiskit-symorg", "Against", "Ratio"),
        *(row(name, ours, f"{other:.4g} ({what})", ours / other) for name, ours, other, what in rows),
    ]
    publish(lines, arguments.out)


if __name__ == "__main__":
    main()
