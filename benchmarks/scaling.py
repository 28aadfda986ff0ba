"""The CPU time of each public call and each command, on a small input and on ten times as much.

One size grows at a time. Inputs are made anew before each timing, so no result comes from a cache of the
object, and the small time is the better of two, which leaves out imports.
Layers multiply the depth and the parameters alike.
"""

import contextlib
import cProfile
import gc
import io
import json
import pstats
import re
import resource
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import tomli_w
from _charges import dipole
from _harness import (
    argument_parser,
    header,
    publish,
    row,
)
from analysis_speed import random_shots
from qiskit import qasm3
from threadpoolctl import threadpool_limits

import qiskit_symorg as so
from qiskit_symorg.cli.main import main as symorg
from qiskit_symorg.readers.circuits import read_circuit


@dataclass
class Job:
    """The sizes of an input, and the objects that a user would make of it."""

    steps: int = 10
    qubits: int = 4
    layers: int = 2
    shots: int = 2000
    bases: int = 100
    samples: int = 8
    epochs: int = 20
    points: int = 2
    group: str = "U1"
    device: str = "fake_torino"
    protocol: str = "auto"
    given_as: str = "arrays"
    breaking: bool = False
    tiles: int = 1
    options: dict = field(default_factory=dict)
    """Further arguments of the experiment, which an experiment file has under [measurement]."""
    folder: Path | None = None

    def random(self, *shape):
        return np.random.default_rng(shape).normal(size=shape)

    @cached_property
    def symmetry(self):
        own = {"dipole": dipole, "dihedral": dihedral}
        return (own.get(self.group) or getattr(so, self.group))(self.qubits)

    @cached_property
    def ansatz(self):
        build = so.ansatzes.heisenberg if self.group == "SU2" else so.ansatzes.xy
        return build(self.qubits, self.layers, breaking=self.breaking)

    @cached_property
    def encoder(self):
        return so.ansatzes.ry_encoder(self.qubits)

    @cached_property
    def whole(self):
        """One circuit that holds the inputs, before the ansatz and again after it."""
        return self.encoder.compose(self.ansatz).compose(self.encoder)

    @property
    def weights(self):
        return self.random(self.steps, self.ansatz.num_parameters)

    @property
    def states(self):
        vectors = self.random(self.steps, 2**self.qubits, 2) @ [1, 1j]
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def trajectory_call(self):
        ansatz, weights, inputs = self.ansatz, self.weights, self.random(self.steps, self.qubits)
        if self.given_as == "circuits":
            encoders = [self.encoder.assign_parameters(values) for values in inputs]
            return partial(
                so.Trajectory.from_circuits, list(map(ansatz.assign_parameters, weights)), encoders
            )
        if self.given_as == "states":
            return partial(so.Trajectory, ansatz, weights, inputs=self.states)
        if self.given_as == "input_params":
            return partial(so.Trajectory, self.whole, weights, inputs=inputs, input_params="x")
        if self.given_as == "mappings":
            weights = [dict(zip(ansatz.parameters, values, strict=True)) for values in weights]
        build = so.Trajectory.grid if self.given_as == "grid" else so.Trajectory
        inputs = self.inputs if self.given_as == "grid" else inputs
        return partial(build, ansatz, weights, encoder=self.encoder, inputs=inputs)

    @cached_property
    def trajectory(self):
        return self.trajectory_call()()

    @cached_property
    def backend(self):
        if self.device == "noise":
            return so.Noise(depolarizing=0.005, readout=0.02).backend(self.qubits)
        if self.device == "correlated":
            channels = {"preparation": 0.01, "readout_pairs": 0.005, "readout_crosstalk": 0.005}
            return so.Noise(depolarizing=0.005, detuning=2e4, **channels).backend(self.qubits)
        return so.load_backend(self.device)

    @cached_property
    def experiment(self):
        options = {"protocol": self.protocol, "shots": self.shots, "seed": 1} | self.options
        return so.Experiment(self.trajectory, self.symmetry, **options)

    @cached_property
    def run(self):
        execution = so.Execution(tiles=self.tiles if self.tiles > 1 else None)
        return self.experiment.run(self.backend, self.folder / "run", execution=execution)

    @cached_property
    def outside(self):
        return random_shots(self.qubits, self.steps, self.bases, self.shots // 100, self.given_as == "haar")

    @property
    def counts(self):
        steps = [{} for _ in range(self.steps)]
        for step, recipes, bits in zip(steps, self.outside["recipes"], self.outside["bits"], strict=True):
            for recipe, shots in zip(recipes[:, ::-1], bits, strict=True):
                counts = step.setdefault("".join("XYZ"[axis] for axis in recipe), {})
                for outcome in shots @ 2 ** np.arange(self.qubits):
                    key = f"{outcome:0{self.qubits}b}"
                    counts[key] = counts.get(key, 0) + 1
        return steps

    def data_call(self):
        if self.given_as == "counts":
            return partial(so.ShotData.from_counts, self.counts, random_bases=True)
        bits = self.outside["bits"]
        if self.given_as == "pennylane":
            recipes = self.outside["recipes"].repeat(bits.shape[2], axis=1)
            return partial(so.ShotData.from_pennylane, bits.reshape(recipes.shape), recipes)
        return partial(so.ShotData.from_unitaries, self.outside["unitaries"], bits)

    @cached_property
    def model(self):
        if self.given_as == "input_params":
            return so.Model(self.whole, "Z0", input_params="x")
        return so.Model(self.ansatz, "Z0", self.encoder)

    @property
    def inputs(self):
        return self.random(self.samples, self.qubits)

    @property
    def examples(self):
        return self.inputs, np.cos(self.inputs[:, 0])

    def training_call(self, function=so.train, **options):
        optimizer = so.SGD(0.1, batch=4)
        return partial(
            function, self.model, *self.examples, optimizer=optimizer, epochs=self.epochs, seed=1, **options
        )

    @cached_property
    def training(self):
        return self.training_call(directory=self.folder / "training")()

    @cached_property
    def echo(self):
        return so.Echo(self.trajectory, "X0", shots=self.shots, seed=1)

    def file(self, training=False):
        """An experiment file, with its circuits and tables."""
        for name, circuit in (("ansatz", self.ansatz), ("encoder", self.encoder)):
            (self.folder / f"{name}.qasm").write_text(qasm3.dumps(circuit))
        inputs = self.inputs if training else self.random(self.steps, self.qubits)
        for name, circuit, values in (
            ("weights", self.ansatz, self.weights),
            ("inputs", self.encoder, inputs),
        ):
            names = ",".join(parameter.name for parameter in circuit.parameters)
            np.savetxt(self.folder / f"{name}.csv", values, delimiter=",", header=names, comments="")
        np.save(self.folder / "targets.npy", self.examples[1])
        lines = [f'symmetry = "{self.group}"', "[trajectory]", 'ansatz = "ansatz.qasm"']
        lines += ['encoder = "encoder.qasm"', 'inputs = "inputs.csv"']
        if training:
            lines += ["[training]", f'observable = "{"Z" * self.qubits}"', 'targets = "targets.npy"']
            lines += ["rate = 0.1", "batch = 4", f"epochs = {self.epochs}"]
        else:
            lines += ['weights = "weights.csv"', "[device]", f'backend = "{self.device}"']
        lines += ["[measurement]", f"shots = {self.shots}", "seed = 1", tomli_w.dumps(self.options)]
        (self.folder / "experiment.toml").write_text("\n".join(lines))
        return self.folder / "experiment.toml"

    def counts_file(self):
        (self.folder / "counts.json").write_text(json.dumps(self.counts))
        return self.folder / "counts.json", "--symmetry", self.group, "--random-bases"


def dihedral(qubits):
    """The turns and reflections of a ring."""
    return so.Symmetry.from_permutations([np.roll(range(qubits), 1), range(qubits)[::-1]])


def command(*arguments):
    def call():
        with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
            code = symorg(arguments)
        assert code == 0, output.getvalue()

    return call


def finished(work, *arguments, **options):
    """A call that also asks for the figures, which results work out only when they are read."""
    return lambda: work(*arguments, **options).to_dict()


def whole_run(job, result="compare"):
    _ = job.experiment, job.backend  # Made before the timing.
    return finished(lambda: getattr(job.run, result)())


def prediction(job):
    return finished(job.experiment.predict, job.backend)


def locating(job):
    return finished(so.locate_breaking, job.trajectory, job.symmetry, job.backend, seed=1)


def equivariance(job):
    return finished(so.check_equivariance, job.model, job.symmetry)


def history(job):
    weights = job.random(job.epochs + 1, job.model.num_weights).cumsum(axis=0) / 20
    return finished(lambda: so.Training.from_history(job.model, weights, *job.examples).chaos())


def settings_sweep(job):
    executions = [so.Execution(initial_layout=range(first, first + 4)) for first in range(job.points)]
    return finished(so.sweep, job.experiment, job.backend, execution=executions)


def calibrated_estimate(job):
    counts = {bit * job.qubits: {bit * job.qubits: job.shots} for bit in "01"}
    data = job.data_call()()
    return finished(lambda: so.estimate(data.with_calibration(counts), job.symmetry))


def qasm_file(job):
    (path := job.folder / "ansatz.qasm").write_text(qasm3.dumps(job.ansatz))
    return partial(read_circuit, path)


def ideal(job):
    return finished(so.ideal, job.trajectory, job.symmetry)


def plan(job):
    return partial(job.experiment.plan, job.backend)


def estimate(job):
    return finished(so.estimate, job.data_call()(), job.symmetry)


def model_call(name):
    return lambda job: partial(
        getattr(job.model, name), job.weights[0], *job.examples[: 1 + (name != "predict")]
    )


def echo_run(job):
    return finished(job.echo.run, job.backend)


def reopened(job):
    directory = job.run.directory
    return finished(lambda: so.Run.open(directory).compare())


def sweep(job):
    return finished(so.sweep, job.experiment, job.backend, noise=np.linspace(0.5, 2, job.points))


CIRCUIT, RUN, DATA, LEARNING = "steps layers", "steps layers shots", "steps bases shots", "layers samples"
WIDE = {"qubits": 10, "protocol": "populations", "device": "aer"}
SHORT = {"epochs": 2, "device": "noise"}
BROKEN = {"breaking": True, "qubits": 10, "steps": 4}
PART = {"qubits": 6, "steps": 4, "device": "fake_fez"}

CALLS = [
    (
        "ansatzes.xy",
        lambda job: partial(so.ansatzes.xy, job.qubits, job.layers),
        "qubits layers",
        {"qubits": 50},
    ),
    ("Trajectory", Job.trajectory_call, CIRCUIT, {"steps": 1000}),
    ("Trajectory, mappings", Job.trajectory_call, CIRCUIT, {"steps": 1000, "given_as": "mappings"}),
    ("Trajectory, state vectors", Job.trajectory_call, "steps", {"steps": 100, "given_as": "states"}),
    ("Trajectory.grid", Job.trajectory_call, "steps", {"steps": 100, "given_as": "grid"}),
    ("Trajectory.from_circuits", Job.trajectory_call, CIRCUIT, {"steps": 100, "given_as": "circuits"}),
    ("ideal", ideal, CIRCUIT, {"steps": 1000}),
    ("ideal, SU(2) on 8 qubits", ideal, CIRCUIT, {"steps": 100, "group": "SU2", "qubits": 8}),
    ("ideal, broken symmetry on 8 qubits", ideal, CIRCUIT, {"breaking": True, "qubits": 8}),
    ("ideal, wide", ideal, "qubits", {"qubits": 10}),
    ("ideal, wide and broken", ideal, "qubits", {"qubits": 10, "breaking": True}),
    ("ideal, from_circuits", ideal, CIRCUIT, {"steps": 30, "given_as": "circuits"}),
    ("ideal, state vectors", ideal, "steps", {"steps": 100, "given_as": "states"}),
    (
        "index_of_states",
        lambda job: finished(so.index_of_states, job.states, job.symmetry),
        "steps",
        {"steps": 1000, "qubits": 8},
    ),
    ("Experiment.plan", plan, RUN, {}),
    ("Experiment.plan, wide", plan, "qubits", WIDE | {"device": "fake_fez"}),
    (
        "Experiment.plan, stderr",
        lambda job: partial(plan(job), stderr=0.005),
        "steps",
        {"steps": 1, "device": "noise"},
    ),
    ("run and compare", whole_run, RUN, {"steps": 20}),
    ("run and compare, SU(2)", whole_run, RUN, {"group": "SU2"}),
    ("run and compare, 6 qubits", whole_run, RUN, {"qubits": 6, "shots": 10_000}),
    ("run and compare, two copies", whole_run, "steps shots", {"protocol": "two-copy", "device": "aer"}),
    ("run and compare, wide", whole_run, "qubits", WIDE),
    ("run and compare, wide with gate noise", whole_run, "qubits", WIDE | {"qubits": 11, "device": "noise"}),
    ("run and compare, dipole moment", whole_run, "qubits", WIDE | {"group": "dipole"}),
    ("run and compare, from_circuits", whole_run, CIRCUIT, {"given_as": "circuits"}),
    ("run and compare, state vectors", whole_run, "steps", {"given_as": "states"}),
    ("Run.open and compare", reopened, "steps shots", {"steps": 20}),
    (
        "Run.report",
        lambda job: partial(job.run.report, job.folder / "page.html", job.run.compare()),
        "steps",
        {"steps": 20},
    ),
    (
        "Run.report, wide",
        lambda job: partial(job.run.report, job.folder / "page.html", job.run.compare()),
        "qubits",
        WIDE,
    ),
    ("sensitivity", lambda job: partial(so.sensitivity, job.run.index(), job.experiment.ideal), "steps", {}),
    ("ShotData.from_unitaries", Job.data_call, DATA, {"given_as": "haar"}),
    ("ShotData.from_counts", Job.data_call, DATA, {"given_as": "counts", "qubits": 6}),
    ("ShotData.from_pennylane", Job.data_call, DATA, {"given_as": "pennylane"}),
    ("ShotData.marginal", lambda job: partial(job.data_call()().marginal, [0, 1]), DATA, {}),
    ("estimate, Pauli bases", estimate, DATA, {"qubits": 6}),
    ("estimate, Haar bases", estimate, DATA, {"qubits": 6, "given_as": "haar"}),
    ("estimate, SU(2)", estimate, DATA, {"qubits": 6, "group": "SU2"}),
    (
        "Run.from_data",
        lambda job: partial(so.Run.from_data, job.data_call()(), job.symmetry, job.folder / "run"),
        DATA,
        {},
    ),
    ("sweep", sweep, "points steps", {}),
    (
        "plan_sweep",
        lambda job: partial(so.plan_sweep, job.experiment, job.backend, seed=range(job.points)),
        "points",
        {},
    ),
    (
        "error_budget",
        lambda job: finished(so.error_budget, job.experiment, job.backend),
        "steps",
        {"steps": 1},
    ),
    ("Echo.plan", lambda job: partial(job.echo.plan, job.backend), CIRCUIT, {}),
    ("Echo.run", echo_run, RUN, {"steps": 4}),
    ("Model.predict", model_call("predict"), LEARNING, {"qubits": 8, "samples": 100}),
    ("Model.gradient", model_call("gradient"), LEARNING, {"qubits": 8, "samples": 100}),
    ("Model.hessian", model_call("hessian"), LEARNING, {"samples": 100}),
    ("train", Job.training_call, LEARNING + " epochs", {"epochs": 100}),
    (
        "train on a backend",
        lambda job: job.training_call(backend=job.backend, shots=job.shots),
        LEARNING + " epochs shots",
        SHORT,
    ),
    (
        "plan_training",
        lambda job: job.training_call(so.plan_training, backend=job.backend, shots=job.shots),
        "layers epochs",
        {},
    ),
    (
        "Training.open",
        lambda job: job.training and partial(so.Training.open, job.folder / "training"),
        "epochs",
        {},
    ),
    ("Training.lyapunov", lambda job: job.training.lyapunov, "layers epochs", {}),
    ("Training.chaos", lambda job: job.training.chaos, "layers epochs", {}),
    ("Training.index_history", lambda job: partial(job.training.index_history, job.symmetry), LEARNING, {}),
    (
        "Training.measure_index",
        lambda job: partial(job.training.measure_index, job.symmetry, job.backend),
        "samples",
        {},
    ),
    (
        "plan_index",
        lambda job: partial(so.plan_index, job.model, job.inputs, job.symmetry, job.backend),
        LEARNING,
        {},
    ),
    (
        "reduced_flow",
        lambda job: partial(so.reduced_flow, [[2, 1], [1, 3]], samples=job.samples),
        "samples",
        {"samples": 1000},
    ),
    ("symorg plan", lambda job: command("plan", job.file()), CIRCUIT, {}),
    ("symorg run", lambda job: command("run", job.file()), "steps", {}),
    ("symorg submit", lambda job: command("submit", job.file()), "steps", {}),
    ("symorg status", lambda job: command("status", job.run.directory), "steps", {}),
    ("symorg cancel", lambda job: command("cancel", job.run.directory), "steps", {}),
    ("symorg collect", lambda job: command("collect", job.run.directory), "steps", {}),
    ("symorg analyze", lambda job: command("analyze", job.run.directory), "shots", {}),
    ("symorg compare", lambda job: command("compare", *[job.run.directory] * job.points), "points", {}),
    (
        "symorg sweep",
        lambda job: command("sweep", job.file(), "--seed", ",".join(map(str, range(job.points)))),
        "points",
        {},
    ),
    ("symorg train", lambda job: command("train", job.file(training=True)), "layers epochs", {}),
    (
        "symorg import",
        lambda job: command("import", *job.counts_file(), "--out", job.folder / "run"),
        "steps bases",
        {"qubits": 6},
    ),
    ("Trajectory, input_params", Job.trajectory_call, CIRCUIT, {"steps": 1000, "given_as": "input_params"}),
    ("ideal, input_params", ideal, CIRCUIT, {"steps": 30, "given_as": "input_params"}),
    ("ideal, wide and broken SU(2)", ideal, "qubits", BROKEN | {"group": "SU2", "steps": 1}),
    ("ideal, dihedral group", ideal, CIRCUIT, {"group": "dihedral", "qubits": 6}),
    (
        "ideal, subsystem",
        lambda job: finished(so.ideal, job.trajectory, job.symmetry, subsystem=[2, 3, 4]),
        "qubits " + CIRCUIT,
        {"qubits": 8, "layers": 1},
    ),
    (
        "ideal_windows",
        lambda job: partial(so.ideal_windows, job.trajectory, job.symmetry, 3),
        "qubits steps",
        {"qubits": 8},
    ),
    ("Symmetry.from_permutations", lambda job: partial(dihedral, job.qubits), "qubits", {"qubits": 30}),
    ("check_equivariance", equivariance, "qubits layers", {"qubits": 6}),
    ("check_equivariance, broken", equivariance, "qubits layers", {"qubits": 6, "breaking": True}),
    ("check_equivariance, dihedral group", equivariance, "qubits layers", {"qubits": 6, "group": "dihedral"}),
    ("find_symmetries", lambda job: partial(so.find_symmetries, job.ansatz), "qubits layers", {"qubits": 6}),
    (
        "twirl",
        lambda job: partial(so.twirl, job.ansatz, job.symmetry),
        "qubits layers",
        {"qubits": 6, "breaking": True},
    ),
    (
        "ansatzes.equivariant",
        lambda job: partial(so.ansatzes.equivariant, job.symmetry, job.layers, paulis=["ZZ", "X"]),
        "qubits layers",
        {"qubits": 10, "group": "dihedral"},
    ),
    ("run and compare, wide and broken", whole_run, "qubits", WIDE | BROKEN),
    ("run and compare, correlated noise", whole_run, RUN, {"device": "correlated", "steps": 4}),
    (
        "run and compare, subsystem",
        whole_run,
        "qubits steps shots",
        PART | {"options": {"subsystem": [2, 3, 4]}},
    ),
    (
        "run and windows",
        partial(whole_run, result="windows"),
        "qubits steps shots",
        PART | {"options": {"windows": 2}},
    ),
    (
        "run and tiles",
        partial(whole_run, result="tiles"),
        "tiles steps",
        {"tiles": 2, "steps": 4, "shots": 20_000, "device": "fake_fez"},
    ),
    (
        "run and extrapolated",
        partial(whole_run, result="extrapolated"),
        RUN,
        {"steps": 4, "options": {"extrapolate": True}},
    ),
    ("Experiment.predict", prediction, "qubits " + CIRCUIT, PART | {"steps": 2}),
    ("locate_breaking", locating, "qubits layers", PART),
    ("estimate, calibrated", calibrated_estimate, DATA, {"qubits": 6}),
    ("sweep, executions", settings_sweep, "points", {"steps": 4, "device": "fake_fez"}),
    (
        "EchoRun.butterfly_velocity",
        lambda job: job.echo.run(job.backend).butterfly_velocity,
        "steps",
        {"steps": 4},
    ),
    (
        "Model.gradient, input_params",
        model_call("gradient"),
        LEARNING,
        {"qubits": 8, "samples": 100, "given_as": "input_params"},
    ),
    (
        "train, validation",
        lambda job: job.training_call(validation=job.examples),
        "samples epochs",
        {"epochs": 100},
    ),
    (
        "train, tangents",
        lambda job: job.training_call(tangents=1, backend=job.backend, shots=job.shots),
        "layers epochs",
        SHORT | {"layers": 1},
    ),
    ("Training.from_history and chaos", history, LEARNING + " epochs", {}),
    ("OpenQASM 3", qasm_file, "layers", {"qubits": 20, "layers": 5}),
    ("symorg predict", lambda job: command("predict", job.file()), "steps", {"steps": 2}),
    ("symorg locate", lambda job: command("locate", job.file()), "layers", {"steps": 2}),
    ("symorg symmetries", lambda job: command("symmetries", job.file()), "qubits", {"breaking": True}),
    (
        "symorg equivariant",
        lambda job: command("equivariant", job.file(), job.folder / "twirled.qasm"),
        "qubits",
        {"breaking": True},
    ),
    ("symorg chaos", lambda job: job.training and command("chaos", job.folder / "training"), "epochs", {}),
    (
        "symorg run, windows",
        lambda job: command("run", job.file()),
        "qubits",
        PART | {"qubits": 4, "steps": 2, "options": {"windows": 2}},
    ),
]
"""(name, what makes the call from a job, the sizes to grow, how the small job differs from the default)."""


def measure(prepare, job, instrument=contextlib.nullcontext):
    with tempfile.TemporaryDirectory() as folder:
        call = prepare(replace(job, folder=Path(folder)))
        gc.collect()
        gc.freeze()  # Or a collection of earlier rows' objects lands in this timing.
        with instrument():
            start = time.process_time()
            call()
            return time.process_time() - start


@contextlib.contextmanager
def profiled():
    with cProfile.Profile() as profile:
        yield
    pstats.Stats(profile).strip_dirs().sort_stats("cumulative").print_stats(30)


@contextlib.contextmanager
def traced():
    tracemalloc.start()
    yield
    print(f"Peak of Python's and NumPy's allocations: {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB")
    tracemalloc.stop()


def growth_table(pattern, instrument):
    yield header("Call", "Size that grows", "CPU seconds", "At ten times", "Growth")
    for name, prepare, axes, sizes in CALLS:
        chosen = [axis for axis in axes.split() if re.search(pattern, f"{name}: {axis}")]
        if not chosen:
            continue
        job = Job(**sizes)
        small = min(measure(prepare, job) for _ in range(2))
        for axis in chosen:
            size = getattr(job, axis)
            large = measure(prepare, replace(job, **{axis: 10 * size}), instrument)
            yield row(name, f"{size:,} {axis}", f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}")


def start_up_table():
    """What the table above leaves out: a new interpreter and its imports."""
    yield "\n" + header("In a new process", "CPU seconds")
    entry = "from qiskit_symorg.cli.main import run_command_line; run_command_line()"
    programs = {"import qiskit_symorg": ["import qiskit_symorg"]} | {
        f"symorg {line}": [entry, *line.split()]
        for line in (
            "--help",
            "example demo",
            "run demo/experiment.toml --out run",
            "status run",
            "analyze run",
        )
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, program in programs.items():
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([sys.executable, "-c", *program], cwd=folder, capture_output=True, check=True)
            yield row(name, f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.2f}")


def tables(options):
    instrument = {"time": profiled, "memory": traced, None: contextlib.nullcontext}[options.profile]
    yield from growth_table(options.only or ("^ideal: " if options.quick else ""), instrument)
    if not (options.only or options.quick):
        yield from start_up_table()


def main():
    parser = argument_parser(__file__, __doc__)
    parser.add_argument("--only", help='a regular expression for the rows, such as "Echo.run: shots"')
    parser.add_argument("--profile", choices=["time", "memory"], help="profile each larger input")
    options = parser.parse_args()
    with threadpool_limits(1):
        publish(tables(options), options.out)


if __name__ == "__main__":
    main()
