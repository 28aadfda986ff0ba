"""Our shots against those that Aer gives the user's own circuit. SYMORG_LONG=1 runs many more."""

from collections import Counter

import numpy as np
import pytest
from qiskit.quantum_info import Statevector
from qiskit_aer import AerError, AerSimulator
from qiskit_aer import noise as aer

from qiskit_symorg import Execution, InputError, Plan, RunError
from qiskit_symorg.circuits.normalise import normalise
from qiskit_symorg.compiling.compiler import compile_plan
from qiskit_symorg.core.plan import Task
from qiskit_symorg.simulation.shots.simulate import choose_route, simulate
from tests.differential.circuits import LONG, bound, random_circuit, random_values
from tests.differential.noise_models import random_case, random_error
from tests.simulation.sampled import AXES, full_circuits, histograms, same_source

SHOTS = 4000
# Were all of the long mode's cases right, one would fall below this for 1% of the choices of seeds.
ACCEPT = 1e-5


def aer_histogram(circuit, simulator, seed):
    """None where Aer cannot run the circuit."""
    try:
        result = simulator.run(circuit, shots=SHOTS, seed_simulator=seed).result()
    except (AerError, ValueError):
        return None
    if not result.success:
        return None
    counts = np.zeros((1, 2**circuit.num_clbits), dtype=int)
    outcomes = result.get_counts().int_outcomes()
    counts[0, list(outcomes)] = list(outcomes.values())
    return counts


def agree(ours, theirs):
    common = ours + theirs >= 10
    return (common.sum() == 1 and abs(ours - theirs).sum() < 20) or same_source(ours, theirs) > ACCEPT


def as_written(seed):
    """Who sampled the case, or why it was refused; "wrong" if the shots are not Aer's."""
    circuit, values, simulator = random_case(seed)
    theirs = aer_histogram(bound(circuit, values).measure_all(inplace=False), simulator, seed)
    execution = Execution(
        initial_layout=range(circuit.num_qubits), simulator="aer" if seed % 10 == 0 else "auto"
    )
    plan = Plan((Task("main", normalise(circuit, "ansatz").circuit, values[None], SHOTS),))
    try:
        compiled = compile_plan(plan, simulator, execution)
        ours = histograms(simulate(plan, compiled, simulator, execution, seed)["main"])
    except InputError as error:
        assert "touch no gate" in str(error) or "coupling_map" in str(error)
        return "refused"
    except RunError:
        return "refused by Aer too" if theirs is None else "wrong"
    if theirs is None:
        return "beyond Aer"
    return choose_route(compiled, simulator, execution).simulator if agree(ours, theirs) else "wrong"


def test_a_circuit_in_the_models_gates_gets_aers_distribution():
    outcomes = {seed: as_written(seed) for seed in range(1000 if LONG else 60)}
    tally = Counter(outcomes.values())
    print(dict(tally))
    assert [seed for seed, outcome in outcomes.items() if outcome == "wrong"] == []
    assert tally["fast"] > len(outcomes) / 2
    assert tally["aer"] > len(outcomes) / 10


@pytest.mark.parametrize("seed", range(120 if LONG else 12))
def test_a_circuit_that_must_be_translated_gets_aers_distribution_in_any_basis(seed):
    """Aer cannot run such a circuit, so it judges the compiled one, and that is judged without noise."""
    rng, circuit = np.random.default_rng([seed, 8]), random_circuit(seed)
    model = aer.NoiseModel()
    for key, size in (("sx", 1), (["cz", "ecr", "rzz"][seed % 3], 2), ("rz", 1), ("delay", 1)):
        model.add_all_qubit_quantum_error(random_error(rng, size), key)
    simulator, values = AerSimulator(noise_model=model), random_values(circuit, seed)
    plain = normalise(circuit, "ansatz").circuit
    bases = rng.integers(len(AXES), size=(1, 1, circuit.num_qubits))
    plan = Plan((task := Task("main", plain, values[None], SHOTS, axes=AXES, bases=bases),))
    compiled = compile_plan(plan, simulator)
    own = compiled.tasks["main"]
    assert Statevector(own.body.assign_parameters(own.body_values(task)[0])).equiv(
        Statevector(bound(circuit, values)), atol=1e-5
    )
    theirs = aer_histogram(*full_circuits(task, compiled), simulator, seed)
    if theirs is None:
        with pytest.raises(RunError, match="Aer could not"):
            simulate(plan, compiled, simulator, None, seed)
    else:
        assert agree(histograms(simulate(plan, compiled, simulator, None, seed)["main"]), theirs)
