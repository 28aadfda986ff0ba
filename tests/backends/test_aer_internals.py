"""Each private part of Aer that the package reads. A failure here means that Aer has changed it."""

from qiskit import QuantumCircuit
from qiskit.circuit.library import XGate
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, ReadoutError, RelaxationNoisePass, depolarizing_error

from qiskit_symorg.backends import aer_internals


def test_a_models_errors():
    model, everywhere, local = NoiseModel(), depolarizing_error(0.1, 1), depolarizing_error(0.2, 2)
    first, second = ReadoutError([[0.9, 0.1], [0, 1]]), ReadoutError([[0.8, 0.2], [0, 1]])
    assert aer_internals.gate_errors(model) == aer_internals.readout_errors(model) == {}
    model.add_all_qubit_quantum_error(everywhere, "x")
    model.add_quantum_error(local, "mine", [2, 0])
    model.add_all_qubit_readout_error(first)
    model.add_readout_error(second, [1], warnings=False)
    assert aer_internals.gate_errors(model) == {("x", ()): everywhere, ("mine", (2, 0)): local}
    assert aer_internals.readout_errors(model) == {(): first, (1,): second}
    assert aer_internals.inserted_error(local.to_instruction()) is local


def test_a_model_holds_no_other_noise():
    names = [
        "default_quantum_errors",
        "local_quantum_errors",
        "default_readout_error",
        "local_readout_errors",
    ]
    names += ["custom_noise_passes", "basis_gates", "noise_instructions", "noise_qubits"]
    assert set(vars(NoiseModel())) == {f"_{name}" for name in names}


def test_a_models_passes_which_run_only_where_there_is_a_delay():
    device = GenericBackendV2(2, seed=0)
    (waiting,) = aer_internals.noise_passes(NoiseModel.from_backend(device))
    assert aer_internals.relaxes_in_delays(waiting)
    t1s, t2s = aer_internals.describe_pass(waiting)
    assert (t1s[1], len(t2s)) == (device.qubit_properties(1).t1, 2)

    model, circuit = NoiseModel(), QuantumCircuit(2)
    on_x = RelaxationNoisePass([1e-12] * 2, [1e-12] * 2, op_types=XGate, target=device.target)
    assert not aer_internals.relaxes_in_delays(on_x)
    aer_internals.noise_passes(model).append(on_x)
    circuit.x(0)
    for outcome in ("01", "00"):
        result = AerSimulator(noise_model=model).run(circuit.measure_all(inplace=False), shots=5).result()
        assert result.get_counts() == {outcome: 5}
        circuit.delay(1, 1, "ns")


def test_a_simulators_target_gates_and_options():
    bare, modelled = AerSimulator(shots=7), AerSimulator.from_backend(GenericBackendV2(2, seed=0))
    assert (aer_internals.has_own_target(bare), aer_internals.has_own_target(modelled)) == (False, True)
    assert aer_internals.native_gates(None) > aer_internals.native_gates("stabilizer") > {"cx", "h"}
    assert aer_internals.runs_as_written(bare, None) & {"h", "iswap"} == {"h"}
    assert aer_internals.runs_as_written(modelled, None) & {"h", "sx"} == {"sx"}
    assert aer_internals.changed_options(bare) == {"shots": 7}
