"""A packed job as Sampler pubs, and the Sampler's result as shots."""

from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import PrimitiveResult

from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.job_tags import TAG_KEY
from qiskit_symorg.core.plan import Plan, Shots
from qiskit_symorg.jobs.ibm.packing import PackedJob, packing_from_record
from qiskit_symorg.jobs.store.ledger import Ledger
from qiskit_symorg.jobs.store.memory import Store
from qiskit_symorg.jobs.store.records import plan_from_record, store_shots


def job_pubs(job: PackedJob, plan: Plan, compiled: CompiledPlan, tag: str) -> list[tuple[Any, ...]]:
    """The first pub carries the tag, by which a downloaded result finds its run."""
    pubs = []
    for index, cells in job.pubs:
        task = plan.tasks[index]
        circuit = compiled.tasks[task.name].measured_circuit()
        if circuit.num_parameters:
            values = compiled.tasks[task.name].parameter_values(task, *np.divmod(cells, task.settings))
        else:
            circuit, values = (
                _with_idle_parameter(circuit, compiled.readout_qubits[0]),
                np.zeros((len(cells), 1)),
            )
        pubs.append((circuit, values))
    labelled = pubs[0][0].copy()
    labelled.metadata = {TAG_KEY: tag}
    return [(labelled, pubs[0][1]), *pubs[1:]]


def _with_idle_parameter(circuit: QuantumCircuit, qubit: int) -> QuantumCircuit:
    """The Sampler runs a circuit without parameters once, whatever its rows. A phase on |0⟩ does nothing."""
    padded = circuit.copy_empty_like()
    padded.rz(Parameter("idle"), qubit)
    return padded.compose(circuit)


def store_result(store: Store, ledger: Ledger, number: int, result: PrimitiveResult) -> None:
    """Keep the Sampler's result as the shots of job `number`."""
    assert ledger.packing is not None
    packed = packing_from_record(store.get(ledger.packing))[number]
    shots = _job_shots(packed, plan_from_record(store.get(ledger.plan)), result)
    ledger.jobs[number].chunks = _chunks(result)
    store_shots(store, ledger, number, shots)


def _chunks(result: PrimitiveResult) -> list[dict[str, Any]]:
    """How the service split the job: when each part ran, and how many circuits of which pubs it held."""
    return [
        {
            "start": span.start.isoformat(),
            "stop": span.stop.isoformat(),
            "circuits": [[part.idx_item, part.size] for part in span.parts],
        }
        for span in getattr(result.metadata.get("executor"), "chunk_timing", ())
    ]


def _job_shots(job: PackedJob, plan: Plan, result: PrimitiveResult) -> dict[int, Shots]:
    """Sort the shots that came back into rows and settings, by the position of their task."""
    found = [(pub.data.shape, [bits.num_bits for bits in pub.data.values()]) for pub in result]
    if found != [((len(cells),), [len(plan.tasks[index].wires)]) for index, cells in job.pubs]:
        raise InputError("The result does not have the circuits, rows and bits that this job was sent with.")
    by_task: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {}
    for (index, cells), pub in zip(job.pubs, result, strict=True):
        (bits,) = pub.data.values()
        # A BitArray has its last byte first.
        packed = bits.array[..., ::-1].reshape(-1, bits.array.shape[-1])
        by_task.setdefault(index, []).append((np.repeat(cells, bits.num_shots), packed))
    shots = {}
    for index, parts in by_task.items():
        task = plan.tasks[index]
        cell_of_shot, packed = map(np.concatenate, zip(*parts, strict=True))
        counts = np.bincount(cell_of_shot, minlength=task.rows * task.settings).reshape(task.rows, -1)
        shots[index] = Shots(counts, packed[np.argsort(cell_of_shot, kind="stable")], len(task.wires))
    return shots
