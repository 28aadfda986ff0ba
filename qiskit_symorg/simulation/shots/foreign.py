"""Run a plan on a backend whose noise cannot be read, through its own sampling."""

import numpy as np
from qiskit.circuit import pauli_twirl_2q_gates
from qiskit.primitives import BackendSamplerV2
from qiskit.providers import BackendV2

from qiskit_symorg.backends.kinds import is_simulated
from qiskit_symorg.compiling.compiled import REGISTER, CompiledTask
from qiskit_symorg.core.plan import Task
from qiskit_symorg.core.progress import progress
from qiskit_symorg.core.seeds import child_seed

_MOST_TWIRLS = 32
_CIRCUITS_PER_JOB = 300


def sample_on(backend: BackendV2, task: Task, compiled: CompiledTask, twirl: bool, seed: int) -> np.ndarray:
    """The task's packed shots, in order of row and then of setting."""
    circuits = [compiled.measured_circuit()]
    if twirl:
        count = min(_MOST_TWIRLS, task.shots)
        frames_seed = child_seed(seed, task.name, "twirl")
        circuits = pauli_twirl_2q_gates(
            circuits[0], seed=frames_seed, num_twirls=count, target=backend.target
        )
    shares = np.diff(np.arange(len(circuits) + 1) * task.shots // len(circuits))
    seeded = "seed_simulator" in backend.options
    # Simulators derive the seeds of a job's circuits by adding to one, which makes their shots overlap.
    batch = 1 if seeded or is_simulated(backend) else _CIRCUITS_PER_JOB
    total = task.rows * task.settings
    packed = []
    for start in progress(range(0, total, batch), "Sampling"):
        values = compiled.parameter_values(
            task, *np.divmod(np.arange(start, min(start + batch, total)), task.settings)
        )
        arrays = []
        for frame, (circuit, shots) in enumerate(zip(circuits, shares, strict=True)):
            options = {"seed_simulator": child_seed(seed, task.name, start, frame)}
            sampler = BackendSamplerV2(backend=backend, options=options if batch == 1 else None)
            (result,) = sampler.run([(circuit, values, int(shots))]).result()
            arrays.append(result.data[REGISTER].array[..., ::-1])
        packed.append(np.concatenate(arrays, axis=1))
    return np.concatenate(packed).reshape(task.executions, -1)
