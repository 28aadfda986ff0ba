"""Have a backend sample the full circuits itself: Aer, or one whose noise cannot be read."""

from collections.abc import Callable, Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, pauli_twirl_2q_gates
from qiskit.primitives import BackendSamplerV2
from qiskit.providers import BackendV2
from qiskit.quantum_info import Operator, Pauli, random_pauli

from qiskit_symorg.backends.aer_internals import runs_as_written
from qiskit_symorg.backends.chip import CLIFFORD_ENTANGLERS
from qiskit_symorg.backends.load import AerNoise
from qiskit_symorg.backends.noisy import aer_method
from qiskit_symorg.compiling.compiled import REGISTER, CompiledTask
from qiskit_symorg.core.plan import Task, pack_bits
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.seeds import child_seed, stream
from qiskit_symorg.simulation.aer import aer_gate, aer_shots

# The defaults of IBM's Sampler for the frames of twirling, and a usual limit of providers on one job.
_MOST_TWIRLS = 32
_CIRCUITS_PER_JOB = 300
# Aer seeds shot k of a job's circuit c with seed + 2113 c + k, so more shots than this would overlap.
_SEED_STRIDE = 2113

_Sampler = Callable[[int, np.ndarray, int, int], np.ndarray]
"""Takes a frame, (circuits, parameters) values, the shots and a seed. Gives (circuits, shots, bytes)."""


def sample_on(backend: BackendV2, task: Task, compiled: CompiledTask, twirl: bool, seed: int) -> np.ndarray:
    """The task's packed shots from any backend, in order of row and then of setting."""
    circuits = [compiled.measured_circuit()]
    if twirl:
        count, frames_seed = min(_MOST_TWIRLS, task.shots), child_seed(seed, task.name, "twirl")
        circuits = pauli_twirl_2q_gates(
            circuits[0], seed=frames_seed, num_twirls=count, target=backend.target
        )
    seeded = "seed_simulator" in backend.options

    def sample(frame: int, values: np.ndarray, shots: int, seed: int) -> np.ndarray:
        sampler = BackendSamplerV2(backend=backend, options={"seed_simulator": seed} if seeded else None)
        (result,) = sampler.run([(circuits[frame], values, shots)]).result()
        return result.data[REGISTER].array[..., ::-1]

    # Simulators derive the seeds of a job's circuits by adding to one, which makes their shots overlap.
    return _in_jobs(sample, task, compiled, len(circuits), 1 if seeded else _CIRCUITS_PER_JOB, seed)


def sample_on_aer(
    noise: AerNoise, task: Task, compiled: CompiledTask, twirl: bool, twirl_readout: bool, seed: int
) -> np.ndarray:
    """The task's packed shots from Aer, in order of row and then of setting."""
    frames = min(_MOST_TWIRLS, task.shots) if twirl or twirl_readout else 1
    method = aer_method(noise.sampler, [compiled.body])
    rng, known = stream(seed, task.name, "twirl"), runs_as_written(noise.sampler, method)

    def sample(frame: int, values: np.ndarray, shots: int, seed: int) -> np.ndarray:
        flips = rng.integers(2 if twirl_readout else 1, size=(len(values), len(task.wires)))
        circuits = [
            _for_aer(compiled.measured_circuit().assign_parameters(row), noise, known, own, twirl, rng)
            for row, own in zip(values, flips, strict=True)
        ]
        return aer_shots(noise.sampler, circuits, shots, seed, method=method) ^ pack_bits(flips)[:, None]

    batch = _CIRCUITS_PER_JOB if task.shots <= frames * _SEED_STRIDE else 1
    return _in_jobs(sample, task, compiled, frames, batch, seed)


def _in_jobs(
    sample: _Sampler, task: Task, compiled: CompiledTask, frames: int, batch: int, seed: int
) -> np.ndarray:
    """Sample `batch` circuits at a time, with the shots of each shared among its frames."""
    shares = np.diff(np.arange(frames + 1) * task.shots // frames).tolist()
    total, packed = task.rows * task.settings, []
    for start in progress(range(0, total, batch), "Sampling"):
        places = np.divmod(np.arange(start, min(start + batch, total)), task.settings)
        values = compiled.parameter_values(task, *places)
        arrays = [
            sample(frame, values, shots, child_seed(seed, task.name, start, frame))
            for frame, shots in enumerate(shares)
        ]
        packed.append(np.concatenate(arrays, axis=1))
    return np.concatenate(packed).reshape(task.executions, -1)


def _for_aer(
    circuit: QuantumCircuit,
    noise: AerNoise,
    known: set[str],
    flips: np.ndarray,
    twirl: bool,
    rng: np.random.Generator,
) -> QuantumCircuit:
    """The bound circuit with noiseless frames of twirling, and with X before each bit that is to flip.

    A gate that Aer lacks becomes a matrix, under the label by which the noise knows it.
    """
    ready = circuit.copy_empty_like()

    def add_frame(pauli: Pauli, qubits: Sequence[object]) -> None:
        for letter, qubit in zip(pauli.to_label()[::-1], qubits, strict=False):
            ready.append(aer_gate(Pauli(letter).to_matrix(), "frame of twirling"), [qubit])

    for item in circuit.data:
        key = noise.channels.key(item)
        if item.name == "measure" and flips[circuit.find_bit(item.clbits[0]).index]:
            add_frame(Pauli("X"), item.qubits)
        if framed := twirl and item.name in CLIFFORD_ENTANGLERS:
            add_frame(before := random_pauli(2, seed=rng), item.qubits)
        operation = item.operation
        if isinstance(operation, Gate) and item.name not in known:
            operation = aer_gate(Operator(operation).data, key)
        elif item.label and item.label != key:
            operation = operation.to_mutable()
            operation.label = None
        ready._append(item.replace(operation=operation))
        if framed:
            add_frame(before.evolve(item.operation, frame="s"), item.qubits)
    return ready
