"""What the stand-in's device does with a program: validate it, time it, and sample it without noise.

Each rule names its source: one of IBM's guides, or a module of its client.
"""

import math
from collections import Counter
from concurrent.futures import Executor, Future
from datetime import UTC, datetime, timedelta
from functools import cache
from unittest import mock

import numpy as np
from ibm_quantum_schemas.common import CompressedTensorModel
from ibm_quantum_schemas.executor.version_2_0 import QuantumProgramResultModel
from qiskit.circuit import Parameter
from qiskit_aer.primitives import SamplerV2
from qiskit_ibm_runtime.fake_provider.executor.run_quantum_program import broadcast_sample

# job-limits: what a gate counts for against the limit on a qubit's instructions. Starting a circuit is 50.
INSTRUCTIONS = {"rz": 1, "delay": 1, "sx": 2, "x": 2, "cx": 5, "cz": 5, "ecr": 5, "measure": 10, "reset": 17}


def placed(circuit):
    gates = (gate for gate in circuit.data if gate.name != "barrier")
    return [(gate.name, tuple(circuit.find_bit(qubit).index for qubit in gate.qubits)) for gate in gates]


def executions(program):
    return program.shots * sum(item.size() for item in program.items)


def instructions(program):
    """Of the busiest qubit, on the strictest reading of job-limits: each row and randomization counts."""
    totals = Counter()
    for item in program.items:
        own = Counter()
        for name, qubits in placed(item.circuit):
            own.update(dict.fromkeys(qubits, INSTRUCTIONS.get(name, 5)))
        totals.update({qubit: (50 + count) * item.size() for qubit, count in own.items()})
    return max(totals.values())


def objection(program, options, configuration, most_instructions):
    """Why validation fails the job, if it does."""
    if executions(program) > 10_000_000:  # job-limits
        return "The job has more than 10 million executions."
    if instructions(program) > most_instructions:  # job-limits
        return "The job has too many instructions for one qubit."
    # The client's ExecutionOptions.rep_delay: it must lie in the device's range.
    low, high = configuration["rep_delay_range"]
    if (delay := options.get("rep_delay")) is not None and not low <= delay * 1e6 <= high:
        return "rep_delay is outside rep_delay_range."
    # estimate-job-run-time: circuits must keep to the device's instruction set.
    offered = {*configuration["basis_gates"], "measure", "delay", "reset"}
    for name, qubits in {gate for item in program.items for gate in placed(item.circuit)}:
        if name not in offered or (len(qubits) == 2 and list(qubits) not in configuration["coupling_map"]):
            return f"The instruction {name} on qubits {qubits} is not supported by the target system."
    return None


def sub_jobs(program, most_circuits):
    """The service decides how a job is split (estimate-job-run-time). Here: (item, first, end) in order."""
    chunks, free = [], 0
    for index, item in enumerate(program.items):
        first = 0
        while first < item.size():
            if not free:
                chunks.append([])
                free = most_circuits
            size = min(free, item.size() - first)
            chunks[-1].append((index, first, first + size))
            first, free = first + size, free - size
    return chunks


def chunk_timing(program, chunks, start, seconds):
    """As `ChunkSpan` in ibm_quantum_schemas, with `seconds` shared evenly."""
    zero, each = datetime(2027, 1, 1, tzinfo=UTC), seconds / len(chunks)
    return [
        {
            "start": zero + timedelta(seconds=start + number * each),
            "stop": zero + timedelta(seconds=start + (number + 1) * each),
            "parts": [
                {
                    "idx_item": index,
                    "size": end - first,
                    "permutation": list(range(len(program.items[index].shape))),
                    "element_range": (first, end, 1),
                }
                for index, first, end in parts
            ],
        }
        for number, parts in enumerate(chunks)
    ]


@cache
def grouped(axes, width):
    """The basis states as (the bits of a gate's qubits, all others). Axis 0 is the highest bit."""
    states = np.arange(2**width).reshape([2] * width)
    return np.moveaxis(states, axes, range(len(axes))).reshape(2 ** len(axes), -1)


def angles_of(angle, rows, column):
    if isinstance(angle, Parameter):
        return rows[:, column[angle]]
    free = list(angle.parameters)
    bound = cache(lambda *row: angle.bind_all(dict(zip(free, row, strict=True))).real)
    return np.array([bound(*row) for row in rows[:, [column[each] for each in free]].tolist()])


def sample_rows(circuit, values, shots, rng):
    """The registers of a narrow circuit, with all rows as one array. Aer takes ten times as long a row."""
    gates = [gate for gate in circuit.data if gate.name not in ("barrier", "delay")]
    wires = list(dict.fromkeys(qubit for gate in gates for qubit in gate.qubits))
    column = {parameter: place for place, parameter in enumerate(circuit.parameters)}
    rows = values.reshape(math.prod(values.shape[:-1]), -1)
    states = np.zeros((2 ** len(wires), len(rows)), complex)
    states[0] = 1
    for gate in (gate for gate in gates if gate.name != "measure"):
        at = grouped(tuple(map(wires.index, gate.qubits[::-1])), len(wires))
        if not gate.is_parameterized():
            states[at] = np.einsum("ij,jkr->ikr", gate.matrix, states[at])
            continue
        angles = angles_of(*gate.params, rows, column).astype(float)
        if gate.name == "rz":
            states[at[1]] *= np.exp(1j * angles)
        else:
            matrices = [type(gate.operation)(each).to_matrix() for each in angles]
            states[at] = np.einsum("rij,jkr->ikr", matrices, states[at])
    totals = (abs(states.T) ** 2).cumsum(axis=1)
    drawn = np.array([own.searchsorted(own[-1] * rng.random(shots), "right") for own in totals])
    drawn = drawn.reshape(*values.shape[:-1], shots, 1)
    digit = {gate.clbits[0]: wires[::-1].index(gate.qubits[0]) for gate in gates if gate.name == "measure"}
    # A bit that nothing is measured into reads a digit past the last, which is 0.
    return {
        bits.name: drawn >> np.array([digit.get(bit, len(wires)) for bit in bits]) & 1 > 0
        for bits in circuit.cregs
    }


class InTurn(Executor):
    """Runs each call at once. Samplomatic would start a pool of threads for every row."""

    def __init__(self, _):
        pass

    def submit(self, function, *arguments):
        (done := Future()).set_result(function(*arguments))
        return done


def sample(item, shots, rng):
    """The registers of one circuit, with a random stream of its own."""
    extras = {}
    if hasattr(item, "samplex"):
        item.samplex.finalize()
        with mock.patch("samplomatic.samplex.samplex.ThreadPoolExecutor", InTurn):
            extras = dict(broadcast_sample(item.samplex, item.samplex_arguments, item.shape, rng))
        values = extras.pop("parameter_values")
    else:
        values = item.circuit_arguments
    if len({qubit for name, at in placed(item.circuit) if name != "delay" for qubit in at}) <= 6:
        return extras | sample_rows(item.circuit, values, shots, rng)
    # Tiles make a circuit wide, but entangle only a few qubits each.
    method = "statevector" if item.circuit.num_clbits <= 16 else "matrix_product_state"
    options = {"backend_options": {"method": method, "max_parallel_threads": 1}}
    sampler = SamplerV2(seed=int(rng.integers(2**31)), options=options)
    registers = sampler.run([(item.circuit, values)], shots=shots).result()[0].data
    return extras | {name: bits.to_bool_array("little") for name, bits in registers.items()}


def execute(program, seed, timing=(), tamper=lambda name, array: array):
    """The executor's answer to a program."""
    rng = np.random.default_rng(seed)
    data = []
    for item in program.items:
        arrays = {name: tamper(name, array) for name, array in sample(item, program.shots, rng).items()}
        results = {name: CompressedTensorModel.from_numpy(array) for name, array in arrays.items()}
        data.append({"results": results, "metadata": {}})
    return QuantumProgramResultModel(
        data=data,
        metadata={"chunk_timing": list(timing)},
        passthrough_data=program.passthrough_data,
        semantic_role=program._semantic_role,
    ).model_dump_json()
