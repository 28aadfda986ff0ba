"""A packed job as Sampler pubs, and the Sampler's result as shots."""

from itertools import groupby
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.primitives import PrimitiveResult

from qiskit_symorg.compiling.compiled import CompiledPlan
from qiskit_symorg.core.draws import Draws, gather_shots
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.core.job_tags import TAG_KEY
from qiskit_symorg.core.plan import Plan, Shots
from qiskit_symorg.jobs.ibm.packing import PackedJob, packing_from_record
from qiskit_symorg.jobs.store.ledger import Ledger
from qiskit_symorg.jobs.store.memory import Store
from qiskit_symorg.jobs.store.records import plan_from_record, store_shots


def job_pubs(job: PackedJob, plan: Plan, compiled: CompiledPlan, tag: str) -> list[tuple[Any, ...]]:
    """The first pub carries the tag, by which a downloaded result finds its run.

    The client checks, twirls and serialises each pub anew, so neighbours with the same circuit become one.
    """

    def parts_of(draws: Draws) -> tuple[int, int, bool]:
        own = compiled.tasks[plan.tasks[draws.task].name]
        return id(own.circuit), id(own.preparation), own.rotation is None

    pubs = []
    for _, neighbours in groupby(job.pubs, parts_of):
        tasks = [(plan.tasks[draws.task], draws) for draws in neighbours]
        circuit = compiled.tasks[tasks[0][0].name].measured_circuit()
        values = np.concatenate([compiled.tasks[task.name].draw_values(task, draws) for task, draws in tasks])
        if not circuit.num_parameters:
            circuit = _with_idle_parameter(circuit, compiled.readout_qubits[0])
            values = np.zeros((len(values), 1))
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
    """The shots that came back, in their cells and with the flips undone, by the position of their task."""
    ends = np.cumsum([len(draws) for draws in job.pubs])
    shapes = {(len(pub.data.shape), *(bits.num_bits for bits in pub.data.values())) for pub in result}
    found = np.cumsum([pub.data.size for pub in result])
    if shapes != {(1, plan.num_bits)} or found[-1] != ends[-1] or not np.isin(found, ends).all():
        raise InputError("The result does not have the circuits, rows and bits that this job was sent with.")
    # A BitArray has its last byte first.
    read = np.concatenate([bits.array[..., ::-1] for pub in result for bits in pub.data.values()])
    return gather_shots(plan.tasks, zip(job.pubs, np.split(read, ends[:-1]), strict=True))
