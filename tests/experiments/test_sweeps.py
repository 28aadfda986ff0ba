import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from matplotlib.figure import Figure
from qiskit import transpile

import qiskit_symorg as so
from qiskit_symorg.backends.load import twin_of
from qiskit_symorg.compiling import compiler as compilation
from qiskit_symorg.core.workers import spread, worker_pool
from qiskit_symorg.experiments.sweep import plan_sweep
from qiskit_symorg.experiments.sweep_result import Point
from qiskit_symorg.simulation.shots import simulate as simulation

NOISE = so.Noise(depolarizing=0.02, readout=0.02)


def experiment(n=3, ring=False, ansatz=None, **fields):
    ansatz, rng = ansatz or so.ansatzes.xy(n, ring=ring), np.random.default_rng(0)
    weights, inputs = rng.normal(size=ansatz.num_parameters), rng.uniform(0.3, 1.3, (3, n))
    trajectory = so.Trajectory(ansatz, weights, encoder=so.ansatzes.ry_encoder(n), inputs=inputs)
    return so.Experiment(trajectory, so.U1(n), **{"seed": 1, **fields})


def numbers(result):
    return [(own.device.psi.value, own.device.psi_device.low) for own in result.comparisons]


@pytest.fixture(scope="module")
def by_noise():
    return so.sweep(experiment(title="<b>$x$"), NOISE, noise=[0, 4, 1])


def test_each_point_is_the_run_under_that_noise(by_noise):
    alone = experiment().run(NOISE.scaled(4).backend(3)).index()
    assert by_noise.device("psi").value[1] == pytest.approx(alone.psi.value)
    kept, ideal = by_noise.device("psi_device"), by_noise.ideal("psi").value
    assert kept[0].covers(ideal[0])
    assert kept.high[1] < kept.low[2] < kept.high[2] < ideal[2]


def test_a_sweep_prints_plots_and_reports(by_noise, tmp_path):
    assert "inflated by noise" in by_noise.verdict and "Breaking" in repr(by_noise).splitlines()[0]
    assert [row[0] for row in by_noise.table().rows] == [0, 4, 1]
    points = json.loads(json.dumps(by_noise.to_dict(), allow_nan=False))["points"]
    assert points[1]["device"]["psi"]["value"] == by_noise.device("psi").value[1]
    drawn = by_noise.plot(Figure().subplots()).containers[0].lines[0].get_xydata()
    assert drawn.tolist() == [
        [x, by_noise.device("psi_device").value[i]] for x, i in ((0, 0), (1, 2), (4, 1))
    ]
    page = by_noise.report(tmp_path / "sweep.html").read_text()
    assert "&lt;b&gt;$x$" in page
    assert "<b>$x$" not in page


def test_a_noise_sweep_compiles_once(monkeypatch):
    calls, choose = [], compilation.choose_layout
    monkeypatch.setattr(compilation, "choose_layout", lambda *given: calls.append(1) or choose(*given))
    result = so.sweep(experiment(), so.load_backend("fake_manila"), noise=[0.5, 1, 2])
    assert len(calls) == 1
    assert np.all(np.diff(result.device("raw_leakage").value) > 0)


def test_depths_leak_more_on_the_same_qubits():
    result = so.sweep(experiment(), so.load_backend("fake_manila"), depth=[1, 4])
    first, second = result.provenances
    assert first["layout"] == second["layout"]
    assert second["two-qubit gates"] == 4 * first["two-qubit gates"]
    assert result.device("leakage").low[1] > result.device("leakage").high[0]


def test_more_shots_narrow_the_interval():
    few, many = so.sweep(experiment(), NOISE, shots=[1000, 16_000]).device("sector_entropy").stderr
    assert 2 < few / many < 8


@pytest.mark.parametrize("axis", [{"noise": [1, 2]}, {"shots": [500, 900]}])
def test_a_sweep_without_a_seed_resumes_from_its_folders(axis, tmp_path, monkeypatch):
    first = so.sweep(experiment(seed=None), NOISE, directory=tmp_path, **axis)
    monkeypatch.setattr(simulation, "_run", None)
    assert numbers(so.sweep(experiment(seed=None), NOISE, directory=tmp_path, **axis)) == numbers(first)
    assert [so.Run.open(folder).index().psi.value for folder in sorted(tmp_path.glob("*-*"))] == [
        psi for psi, _ in numbers(first)
    ]


def test_a_device_sweep_is_budgeted_as_a_whole(ibm, tmp_path):
    small, depths = experiment(2, shots=500), [1, 2]
    total = plan_sweep(small, ibm.backend, depth=depths)
    assert total.executions == 2 * small.plan(ibm.backend).executions
    run = partial(so.sweep, small, ibm.backend, directory=tmp_path)
    with pytest.raises(so.InputError, match="Nothing was sent"):
        run(depth=depths, execution=so.Execution(max_seconds=0.9 * total.device_seconds))
    with pytest.raises(so.InputError, match="cannot be scaled"):
        run(noise=[1, 2])
    with pytest.raises(so.InputError, match="shots"):
        run(shots=[500, 10**12])
    assert not ibm.jobs
    for _ in range(2):
        result = run(depth=depths, execution=so.Execution(max_seconds=total.least_budget))
        assert len(ibm.jobs) == total.jobs
    assert not any(own.device.partial for own in result.comparisons)


def test_settings_are_compared_and_resume_in_any_order(tmp_path, monkeypatch):
    small, readouts = experiment(2), so.Noise(depolarizing=0.01, readout=[(0.0, 0.0)] * 2 + [(0.1, 0.1)] * 2)
    good, bad = so.Execution(initial_layout=[0, 1]), so.Execution(initial_layout=[2, 3])
    backends = {"$mild$": readouts.backend(4), "harsh": so.Noise(depolarizing=0.1).backend(4)}
    result = so.sweep(small, backends, execution=[good, bad], directory=tmp_path)
    assert result.values[:2] == ("$mild$, initial_layout=(0,1)", "$mild$, initial_layout=(2,3)")
    leakage = result.device("raw_leakage")
    assert leakage.high[0] < leakage.low[1] and leakage.high[0] < leakage.low[2]
    assert leakage.value[1] == small.run(backends["$mild$"], execution=bad).index().raw_leakage.value
    assert "$mild$" in result.verdict and "Layout" in result.table().header
    assert "harsh" in result.report(tmp_path / "report.html").read_text()
    monkeypatch.setattr(simulation, "_run", None)
    assert so.open_run(tmp_path).to_dict() == result.to_dict()
    again = so.sweep(small, backends["$mild$"], execution={"b": bad, "a": good}, directory=tmp_path)
    assert again.device("raw_leakage").value.tolist() == leakage.value[1::-1].tolist()


def test_settings_on_a_device_share_one_budget(ibm, tmp_path):
    small, backends = experiment(2, shots=500), [NOISE, ibm.backend]
    total = plan_sweep(small, backends, execution=[None, so.Execution(optimization_level=1)])
    assert total.executions == 2 * small.plan(ibm.backend).executions

    def run(seconds):
        executions = [so.Execution(max_seconds=seconds), so.Execution(optimization_level=1)]
        return so.sweep(small, backends, execution=executions, directory=tmp_path)

    with pytest.raises(so.InputError, match="Nothing was sent"):
        run(0.9 * total.device_seconds)
    assert not ibm.jobs
    for _ in range(2):
        assert len(run(total.least_budget).values) == 4
        assert len(ibm.jobs) == total.jobs


@pytest.mark.parametrize(
    ("axis", "message"),
    [
        ({}, "no values"),
        ({"noise": [1], "depth": [1]}, "noise and depth"),
        ({"noise": [1], "execution": [None]}, "noise and setting"),
        ({"execution": []}, "empty"),
        ({"execution": [None, so.Execution(mode="batch")]}, "would run alike"),
        ({"execution": [None, "twirled"]}, "execution is a str"),
        ({"noise": 2}, "Give a list"),
        ({"noise": []}, "from 1 to"),
        ({"seed": range(10**12)}, "from 1 to"),
        ({"noise": [1, -1]}, "noise factor is -1"),
        ({"depth": [1.5]}, "Each depth"),
        ({"shots": [500, 500]}, "repeats"),
    ],
)
def test_bad_axes_are_named(axis, message):
    with pytest.raises(so.InputError, match=message):
        so.sweep(experiment(), NOISE, **axis)


def test_noise_that_cannot_be_taken_apart_is_refused():
    for function in (partial(so.sweep, noise=[1]), so.error_budget):
        with pytest.raises(so.InputError, match="taken apart"):
            function(experiment(), so.load_backend("aer"))


@pytest.mark.parametrize(
    ("source", "noise"),
    [
        ("readout", so.Noise(readout=0.05)),
        ("two_qubit_gates", so.Noise(depolarizing=0.03, crosstalk=0.1, one_qubit_share=0)),
        ("relaxation", so.Noise(t1=5e-6)),
    ],
)
def test_a_single_source_takes_the_whole_budget(source, noise):
    budget = so.error_budget(experiment(), noise, shots=20_000)
    assert budget.shares == pytest.approx({name: float(name == source) for name in budget.shares}, abs=0.06)
    assert (budget.mitigated_gap.value < 0.2 * budget.gap.value) == (source == "readout")
    assert budget.breaking.shares[source] == pytest.approx(1, abs=0.06)
    assert budget.verdict.startswith("Under this noise the breaking is")


def test_routing_counts_only_where_there_are_swaps(tmp_path):
    device = twin_of(so.load_backend("fake_manila")).without("readout")
    line, ring = (so.error_budget(experiment(4, ring), device, shots=20_000) for ring in (False, True))
    assert line.contributions["routing"].value == pytest.approx(0, abs=1e-9)
    assert 0 < ring.contributions["routing"].low < ring.gap.value - line.gap.value + 0.02
    assert json.loads(json.dumps(ring.to_dict()))["sources"]["routing"]["share"] == ring.shares["routing"]
    assert "Routing" in repr(ring)
    assert ring.verdict in ring.report(tmp_path / "budget.html").read_text()


def test_a_largest_source_is_named_only_if_it_stands_out():
    def verdict(second):
        parts = {"readout": so.Estimate.normal(0.1, 0.014), "relaxation": so.Estimate.normal(second, 0.014)}
        gap = so.Estimate.normal(0.2, 0.01)
        return so.ErrorBudget("breaking", gap, parts, gap, parts, (), {}).verdict

    assert "cannot tell which source is largest: readout or relaxation" in verdict(0.08)
    assert "The largest source is readout" in verdict(0.06)


def test_a_budget_without_psi_divides_the_breaking():
    device = so.load_backend("fake_manila")
    routed = transpile(so.ansatzes.xy(3, ring=True), device, seed_transpiler=0)
    budget = so.error_budget(experiment(ansatz=routed, protocol="populations"), device, shots=4000)
    assert budget.field == "breaking"
    assert "routing" not in budget.contributions
    assert budget.contributions["readout"].low > 0


def test_the_budget_of_an_ansatz_that_scrambles_the_sectors_divides_the_infidelity():
    ansatz = so.ansatzes.ry_encoder(2)
    ansatz.cz(0, 1)
    scrambling = so.Experiment(so.Trajectory(ansatz, [np.pi / 2] * 2), so.Parity(2), protocol="pauli", seed=1)
    noise = so.Noise(depolarizing=0.08, one_qubit_share=0)
    budget = so.error_budget(scrambling, noise, shots=20_000)
    assert budget.field == "mean_fidelity"
    # Depolarising two qubits by p leaves a fidelity of 1 − 3p/4.
    assert budget.gap.value == pytest.approx(0.06, abs=4 * budget.gap.stderr)
    assert budget.gap.stderr < 0.005
    assert "The largest source is two-qubit gates" in budget.verdict
    with pytest.raises(so.InputError, match="no gap to divide"):
        so.error_budget(replace(scrambling, protocol="populations"), noise, shots=20_000)


def test_steps_do_not_depend_on_the_workers(monkeypatch):
    monkeypatch.setattr(simulation, "_BATCH_WORK", 1)
    backend, submitted = NOISE.backend(3), []

    class Counting(ThreadPoolExecutor):
        def submit(self, *arguments):
            submitted.append(1)
            return super().submit(*arguments)

    with Counting(3) as pool:
        shared = experiment().run(backend, execution=so.Execution(pool=pool)).index()
    assert len(submitted) > 3
    assert shared.to_dict() == experiment().run(backend).index().to_dict()


def dies_once(item):
    """Kill the worker that first gets an item with a marker file."""
    marker, value = item
    if marker is not None and not marker.exists():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return value


def test_local_processes_give_the_same_sweep_and_a_lost_one_is_survived(by_noise, tmp_path):
    with worker_pool(workers=1) as pool:
        result = so.sweep(experiment(), NOISE, noise=[0, 4, 1], execution=so.Execution(pool=pool))
        assert numbers(result) == numbers(by_noise)
        with pytest.warns(UserWarning, match="worker was lost"):
            assert list(spread(dies_once, [(None, 1), (tmp_path / "died", 2), (None, 3)], pool, "")) == [
                1,
                2,
                3,
            ]


def test_a_dask_cluster_survives_a_killed_worker(by_noise, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "silence_logs": 100,
        "local_directory": tmp_path,
    }
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # its HTTP server, on a free port
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        worker_pool(scheduler=cluster.scheduler_address) as pool,
    ):
        victim, submit, futures = cluster.workers[0].pid, pool.submit, []

        def submit_and_kill(*arguments):
            futures.append(submit(*arguments))
            if len(futures) == 3:
                workers = list(cluster.scheduler.workers.values())
                while not (all(worker.processing for worker in workers) or futures[-1].done()):
                    time.sleep(0.01)
                os.kill(victim, signal.SIGKILL)
            return futures[-1]

        monkeypatch.setattr(pool, "submit", submit_and_kill)
        result = so.sweep(experiment(), NOISE, noise=[0, 4, 1], execution=so.Execution(pool=pool))
        assert victim not in [worker.pid for worker in cluster.workers.values()]
    assert numbers(result) == numbers(by_noise)


def test_bad_pools_are_named():
    with worker_pool() as pool:
        assert pool is None
    for options, message in (({"workers": 0}, "workers"), ({"workers": 2, "scheduler": "x"}, "Both")):
        with pytest.raises(so.InputError, match=message), worker_pool(**options):
            pass


def test_one_field_can_be_named_without_a_list(by_noise):
    assert by_noise.table("leakage").header == ["Noise factor", "Leakage", "Ideal Ψ_G"]


def test_the_verdict_follows_a_field_that_several_points_have(by_noise):
    first, second, _ = by_noise.comparisons
    unprobed = so.Comparison(second.ideal, replace(second.device, probes=None))
    points = {0: Point(first, {}), 4: Point(unprobed, {})}
    assert so.Sweep(by_noise._acquisition, points).verdict.startswith("Ψ_G goes from")


def test_a_sweep_is_planned_with_the_arguments_that_run_it(tmp_path):
    assert plan_sweep(experiment(), NOISE, seed=[1, 2], directory=tmp_path / "sweep").jobs == 2
    assert not (tmp_path / "sweep").exists()
    with pytest.raises(so.InputError, match="Write the float as 1000"):
        plan_sweep(experiment(), NOISE, shots=[1e3])


def test_a_budget_names_what_is_left_after_mitigation_and_no_source_that_the_noise_lacks():
    def parts(readout):
        sizes = {"readout": readout, "relaxation": 0.05, "two_qubit_gates": 0}
        return {name: so.Estimate.normal(size, 0.005) for name, size in sizes.items()}

    raw, mitigated = (so.Estimate.normal(size, 0.003) for size in (0.15, 0.05))
    budget = so.ErrorBudget("breaking", raw, parts(0.1), mitigated, parts(0.001), (), {})
    assert budget.verdict.endswith("is readout, with 67% of it. After mitigation it is relaxation.")
    assert [row[0] for row in budget.table().rows] == ["Readout", "Relaxation", "Whole gap"]
