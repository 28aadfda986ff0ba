"""How often `locate_breaking` names a coupler with three times its error, on 50 qubits at the default shots.

No calibration shows the fault. One device is a Heron snapshot, whose couplers differ tenfold. The other is a
line of equal couplers with no calibration at all. Each planted coupler has newly drawn weights and probes,
which are compiled once for several runs with independent shots. In the "stale" runs nothing is planted, but
the error of every gate is off by a factor of its own, e^(0.15 z) for a normal z.

For the first few planted couplers, one experiment's `breaking` is measured on its first layout and on the
offered one, with independent shots. The table has the means over those couplers, and their standard errors.
"""

from dataclasses import replace

import numpy as np
from _harness import argument_parser, header, publish, row
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, depolarizing_error
from threadpoolctl import threadpool_limits

import qiskit_symorg as so
from qiskit_symorg.backends.load import twin_of
from qiskit_symorg.backends.noisy import Twin
from qiskit_symorg.core.plan import Plan, Shots
from qiskit_symorg.experiments.locate.shares import shares
from qiskit_symorg.experiments.locate.survey import charge_probes
from qiskit_symorg.experiments.locate.suspects import excesses
from qiskit_symorg.jobs.device import device_of
from qiskit_symorg.protocols.base import Outcome
from qiskit_symorg.protocols.probe_results import measured_breaking
from qiskit_symorg.simulation.shots.simulate import simulate


def snapshot(name):
    """Gives the device whose gates have `factor(qubits)` times the errors that its calibration shows."""
    twin = twin_of(so.load_backend(name))

    def device(factor):
        gates = {
            gate: own._replace(error=own.error * factor(tuple(sorted(gate[1]))))
            for gate, own in twin.calibration.gates.items()
        }
        changed = Twin(replace(twin.calibration, gates=gates))
        changed.target = twin.target
        return changed

    return device


def line(size):
    def device(factor):
        model, coupling = NoiseModel(["rz", "sx", "x", "cz"]), CouplingMap.from_line(size)
        for pair in coupling:
            model.add_quantum_error(depolarizing_error(0.004 * factor(tuple(sorted(pair))), 2), "cz", pair)
        model.add_all_qubit_quantum_error(depolarizing_error(0.0004, 1), ["sx", "x"])
        model.add_all_qubit_readout_error(ReadoutError([[0.99, 0.01], [0.03, 0.97]]))
        return AerSimulator(noise_model=model, coupling_map=coupling)

    return device


def marks(found, backend, runs, seed):
    """What is marked in each of several runs of the same circuits on `backend`."""
    plan, compiled = found._acquisition.plan(), found._acquisition.submitter.device.circuits
    longer = Plan(tuple(replace(task, shots=runs * task.shots) for task in plan.tasks))
    results, probes = simulate(longer, compiled, backend, None, seed), charge_probes(found._symmetry)
    for run in range(runs):
        own = {
            name: Shots(shots.counts // runs, shots.packed[run::runs], shots.num_bits)
            for name, shots in results.items()
        }
        yield list(excesses(found._survey, shares(found._survey, probes, plan, own), found._predicted))


def breaking(experiment, backend, layout, seed):
    """From the experiment's own probes and calibration. Its other tasks have no part in `breaking`."""
    plan, design = experiment._plan(backend, experiment.seed)
    plan = Plan(tuple(task for task in plan.tasks if task.name.startswith(("breaking", "readout"))))
    compiled = device_of(backend).compile(plan, so.Execution(initial_layout=layout))
    outcome = Outcome(design, plan, simulate(plan, compiled, backend, None, seed), plan.num_bits)
    return measured_breaking(outcome, experiment.symmetry, mitigate=True)[0].mean


def mean_text(values, stderrs):
    return f"{np.mean(values):.4f} ± {np.linalg.norm(stderrs) / len(values):.4f}"


def trial(name, device, n, plants, runs, layouts, shots):
    ansatz, symmetry, sound = so.ansatzes.xy(n, 2), so.U1(n), device(lambda _: 1)
    first, false, stale, couplers = [], [], [], None
    offered, measured = 0, np.empty((2, 2, layouts))
    for seed in range(plants):
        rng = np.random.default_rng(seed)
        trajectory = so.Trajectory(ansatz, rng.uniform(0, np.pi, (4, ansatz.num_parameters)))
        if couplers is None:
            couplers = sorted(so.locate_breaking(trajectory, symmetry, sound, shots=64).couplers)
        planted = couplers[rng.integers(len(couplers))]
        faulty = device(lambda at, planted=planted: 3 if at == planted else 1)
        found = so.locate_breaking(trajectory, symmetry, faulty, seed=seed)
        first += [own[:1] == [planted] for own in [found.marked, *marks(found, faulty, runs - 1, seed)]]
        false += map(bool, marks(found, sound, runs, plants + seed))
        drifted = device(lambda at, seed=seed: np.exp(0.15 * np.random.default_rng([seed, *at]).normal()))
        stale += map(bool, marks(found, drifted, runs, 2 * plants + seed))
        if seed < layouts:
            experiment = so.Experiment(trajectory, symmetry, protocol="populations", shots=shots, seed=seed)
            offered += found.layout is not None
            for side, layout in enumerate([found._survey.start, found.layout or found._survey.start]):
                own = breaking(experiment, faulty, layout, 3 * plants + 2 * seed + side)
                measured[:, side, seed] = own.value, own.stderr
    values, stderrs = measured
    sides = *map(mean_text, values, stderrs), mean_text(values[0] - values[1], np.hypot(*stderrs))
    seconds = so.plan_locating(trajectory, symmetry, sound).device_seconds
    counts = (f"{sum(own)} of {len(own)}" for own in (first, false, stale))
    return row(name, *counts, f"{seconds:.1f}", f"{offered} of {layouts}", *sides)


def table(chip, n, *sizes):
    yield header(
        "Device",
        "Named first",
        "Marked with no fault",
        "Marked when stale",
        "Device seconds",
        "Layout offered",
        "Breaking, first layout",
        "Offered layout",
        "Lower by",
    )
    yield trial(chip, snapshot(chip), n, *sizes)
    yield trial("line", line(2 * n + 1), n, *sizes)


def main():
    options = argument_parser(__file__, __doc__).parse_args()
    with threadpool_limits(1):
        publish(
            table(
                *(("fake_manila", 3, 1, 2, 1, 4000) if options.quick else ("fake_fez", 50, 20, 5, 4, 300_000))
            ),
            options.out,
        )


if __name__ == "__main__":
    main()
