"""Have a backend sample the full circuits itself: Aer, or one whose noise cannot be read."""

from collections.abc import Iterator, Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Barrier, Gate, pauli_twirl_2q_gates
from qiskit.primitives import BackendSamplerV2
from qiskit.providers import BackendV2
from qiskit.quantum_info import Operator, Pauli, random_pauli

from qiskit_symorg.backends.aer_internals import runs_as_written, without_passes
from qiskit_symorg.backends.channels import Channels
from qiskit_symorg.backends.chip import (
    CLIFFORD_ENTANGLERS,
    WIDEST_DENSITY_MATRIX,
    active_qubits,
    placed_operations,
)
from qiskit_symorg.backends.load import AerNoise
from qiskit_symorg.backends.noisy import aer_method
from qiskit_symorg.compiling.compiled import REGISTER, CompiledPlan, CompiledTask
from qiskit_symorg.core.draws import Cut, Draws, cut_shots, draw_passes, gather_shots
from qiskit_symorg.core.plan import PASSES, Plan, Shots, Task, pack_bits
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.seeds import child_seed, stream
from qiskit_symorg.simulation.aer import aer_gate, aer_shots

# The default of IBM's Sampler for the frames of twirling.
_MOST_TWIRLS = 32
# Keeps the circuits that Aer holds at once few.
_CIRCUITS_PER_JOB = 300
# Aer seeds shot k of a job's circuit c with seed + 2113 c + k, so more shots than this would overlap.
_SEED_STRIDE = 2113

_FRAME = "frame of twirling"
_FRAMES = {f"{_FRAME} {letter}": aer_gate(Pauli(letter).to_matrix(), _FRAME) for letter in "IXYZ"}

_CHEAP_DRAWS = 4 * PASSES
"""For one task on a plain sampler: a four in each pass. Each draw is a circuit, which may carry a fee."""
_MOST_AER_SHOTS = 1000
"""Aer simulates each draw anew, so it gets few. Balanced fours leave an error of (e₁ − e₀)² in a pair of
bits, which at this many shots a draw is below the shot noise for differences up to 15%."""


def sample_on(
    backend: BackendV2, plan: Plan, compiled: CompiledPlan, twirls: Sequence[bool], seed: int, passes: slice
) -> dict[int, Shots]:
    """The shots of some `passes` from any backend, by the position of their task.

    `twirls` says for each task whether its gates are twirled. The same seed gives the same draws.
    """
    rng, tasks = stream(seed, "draws"), dict(enumerate(plan.tasks))
    # A call has one shot count, and a provider may queue or charge each call. So all draws get one size.
    most_shots = min(_frame_shots(task, twirl) for task, twirl in zip(plan.tasks, twirls, strict=True))
    cuts = cut_shots(tasks, _CHEAP_DRAWS * len(tasks), most_shots)
    # Simulators derive the seeds of a job's circuits by adding to one, which makes their shots overlap.
    seeded = "seed_simulator" in backend.options

    def sample(batch: list[Draws], shots: int, seed: int) -> Iterator[tuple[Draws, np.ndarray]]:
        pubs = []
        for place, draw in enumerate(batch):
            task = plan.tasks[draw.task]
            circuit = (own := compiled.tasks[task.name]).measured_circuit()
            if twirls[draw.task]:
                circuit = pauli_twirl_2q_gates(circuit, seed=child_seed(seed, place), target=backend.target)
            pubs.append((circuit, own.draw_values(task, draw)[0]))
        sampler = BackendSamplerV2(backend=backend, options={"seed_simulator": seed} if seeded else None)
        for draw, result in zip(batch, sampler.run(pubs, shots=shots).result(), strict=True):
            yield draw, result.data[REGISTER].array[None, :, ::-1]

    calls = []
    for rank, cut in enumerate(cuts):
        visits = draw_passes(plan.tasks, cut, PASSES, rng)[passes]
        draws = [draw for visit in visits for share in visit for draw in _batches(share, 1)]
        size = 1 if seeded else backend.max_circuits or max(len(draws), 1)
        calls += [
            (draws[start : start + size], cut.shots, child_seed(seed, rank, passes.start or 0, start))
            for start in range(0, len(draws), size)
        ]
    return gather_shots(plan.tasks, (read for call in progress(calls, "Sampling") for read in sample(*call)))


def sample_on_aer(
    noise: AerNoise, task: Task, compiled: CompiledTask, twirl: bool, sampler_flips: bool, seed: int
) -> np.ndarray:
    """The task's packed shots from Aer, in order of row and then of setting.

    Aer's noise is steady, so one pass serves, and a cell's shots are shuffled among its draws.
    """
    method = aer_method(noise.sampler, [compiled.body])
    width = len(active_qubits(compiled.body))
    if method == "automatic" and noise.channels.has_gate_noise and task.shots > 2**width:
        # Aer's own choice for all of a cell's shots. For a draw's, it would take slower trajectories.
        method = "density_matrix" if width <= WIDEST_DENSITY_MATRIX else method
    rng, known = stream(seed, task.name, "twirl"), runs_as_written(noise.sampler, method)

    channels, options = noise.channels, {"method": method}
    # A pass knows a gate by its class and angles, so it must run here, before any gate becomes a matrix.
    if own_passes := channels.has_own_passes:
        options["noise_model"] = without_passes(noise.sampler.options.noise_model)

    framed, circuit = twirl or sampler_flips, compiled.measured_circuit()
    # Getting a circuit ready takes longer than simulating a small one, so it is done once where it can be.
    free = {item.name for item in circuit.data if item.is_parameterized()}
    if shared := not (framed or own_passes) and free <= known:
        circuit = _for_aer(circuit, channels, known)

    def ready(bound: QuantumCircuit, flips: np.ndarray) -> QuantumCircuit:
        bound = _with_frames(bound, channels, flips, twirl, rng) if framed else bound
        return _for_aer(channels.decorate(bound) if own_passes else bound, channels, known)

    def sample(draws: Draws, shots: int) -> np.ndarray:
        flips = rng.integers(2 if sampler_flips else 1, size=(len(draws), len(task.wires)))
        circuits = [circuit.assign_parameters(row) for row in compiled.draw_values(task, draws)]
        if not shared:
            circuits = list(map(ready, circuits, flips))
        read = aer_shots(noise.sampler, circuits, shots, int(rng.integers(2**31)), **options)
        return read ^ pack_bits(flips)[:, None]

    cuts = [Cut(task.shots, {0: 1})]
    if framed or task.twirl_readout:
        # A calibration is quick, and counts rare events, which that error would swamp sooner.
        affordable = 1 if len(compiled.circuit) else PASSES
        cuts = cut_shots({0: task}, affordable, min(_MOST_AER_SHOTS, _frame_shots(task, framed)))
    jobs = [
        (part, cut.shots)
        for cut in cuts
        for draws in draw_passes([task], cut, 1, rng)[0]
        for part in _batches(draws, _CIRCUITS_PER_JOB if cut.shots <= _SEED_STRIDE else 1)
    ]
    shots = gather_shots([task], ((job[0], sample(*job)) for job in progress(jobs, "Sampling")))[0]
    order = rng.permuted(np.arange(task.executions).reshape(-1, task.shots), axis=1)
    return shots.packed[order.ravel()]


def _frame_shots(task: Task, framed: bool) -> int:
    """The most shots in a draw, if each draw is to have its own frame of the Sampler's twirling."""
    return -(-task.shots // _MOST_TWIRLS) if framed else task.shots


def _batches(draws: Draws, size: int) -> Iterator[Draws]:
    return (draws[start : start + size] for start in range(0, len(draws), size))


def _with_frames(
    circuit: QuantumCircuit, channels: Channels, flips: np.ndarray, twirl: bool, rng: np.random.Generator
) -> QuantumCircuit:
    """The circuit with frames of twirling, and with X before each bit that is to flip.

    Each such Pauli stands as a labelled barrier, so that a noise pass does not take it for a gate.
    """
    framed, active = circuit.copy_empty_like(), active_qubits(circuit)

    def add_frame(pauli: Pauli, qubits: Sequence[object]) -> None:
        for letter, qubit in zip(pauli.to_label()[::-1], qubits, strict=False):
            framed.append(Barrier(1, f"{_FRAME} {letter}"), [qubit])

    for item, (_, qubits) in zip(circuit.data, placed_operations(circuit), strict=True):
        if item.name == "measure" and flips[circuit.find_bit(item.clbits[0]).index]:
            add_frame(Pauli("X"), item.qubits)
        if twirled := twirl and item.name in CLIFFORD_ENTANGLERS:
            add_frame(before := random_pauli(2, seed=rng), item.qubits)
            beside = {other: random_pauli(1, seed=rng) for other in channels.spectators(qubits, active)}
            for other, pauli in beside.items():
                add_frame(pauli, [other])
        framed._append(item)
        if twirled:
            add_frame(before.evolve(item.operation, frame="s"), item.qubits)
            for other, pauli in beside.items():
                add_frame(pauli, [other])
    return framed


def _for_aer(circuit: QuantumCircuit, channels: Channels, known: set[str]) -> QuantumCircuit:
    """Frames and the gates that Aer lacks become matrices, a gate under the label that the noise knows."""
    ready = circuit.copy_empty_like()
    for item in circuit.data:
        operation, key = item.operation, channels.key(item)
        if item.label in _FRAMES:
            operation = _FRAMES[item.label]
        elif isinstance(operation, Gate) and item.name not in known:
            operation = aer_gate(Operator(operation).data, key)
        elif item.label and item.label != key:
            operation = operation.to_mutable()
            operation.label = None
        ready._append(item.replace(operation=operation))
    return ready
