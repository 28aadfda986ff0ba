"""The commands and their options. Each imports what it needs when it runs, so that help is quick."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Context, Option

import qiskit_symorg as so
from qiskit_symorg.cli import options as o
from qiskit_symorg.cli.login import Login

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"qiskit-symorg {version('qiskit-symorg')}")
        raise typer.Exit


@app.callback()
def symorg(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Measure the symmetry organisation of quantum neural networks, device beside ideal.

    To begin: symorg example demo, then symorg run demo/experiment.toml
    """


@app.command()
def example(directory: Annotated[Path, Argument(metavar="DIR", help="The folder to write.")]) -> None:
    """Write a starter experiment. No file is overwritten."""
    from qiskit_symorg.cli.console import command, show
    from qiskit_symorg.cli.starter import write_starter

    path = write_starter(directory)
    show(False, f"Wrote {path} with its circuits and tables. Next: {command('run', path)}", dict)


@app.command()
def run(
    context: Context,
    file: o.FileOrFolder,
    backend: o.Backend = None,
    account: o.Account = None,
    instance: o.Instance = None,
    shots: o.Shots = None,
    seed: o.Seed = None,
    tiles: o.Tiles = None,
    out: o.Out = None,
    json: o.Json = False,
    yes: o.Yes = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Run or resume an experiment, and print device beside ideal."""
    from qiskit_symorg.cli import measuring
    from qiskit_symorg.cli.request import FileRequest

    if so.is_run_folder(file):
        measuring.refuse_overrides(file, backend=backend, shots=shots, seed=seed, tiles=tiles, out=out)
        measuring.resume(file, Login(context.obj, account, instance), json, yes, wait=True)
        return
    request = FileRequest(file, Login(context.obj, account, instance), backend, shots, seed, tiles)
    with request.spread(workers, scheduler) as execution:
        measuring.run(request, out, execution, json, yes)


@app.command()
def plan(
    context: Context,
    file: o.File,
    backend: o.Backend = None,
    account: o.Account = None,
    instance: o.Instance = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Have IBM validate and time the jobs, for free.")
    ] = False,
    shots: o.Shots = None,
    seed: o.Seed = None,
    tiles: o.Tiles = None,
    stderr: Annotated[
        float | None, Option(metavar="X", help="Find the shots that give the index this standard error.")
    ] = None,
    out: o.Out = None,
    json: o.Json = False,
) -> None:
    """Show what a run would cost. Nothing is sent."""
    from qiskit_symorg.cli import measuring
    from qiskit_symorg.cli.request import FileRequest

    measuring.plan(
        FileRequest(file, Login(context.obj, account, instance), backend, shots, seed, tiles),
        stderr,
        out,
        json,
        dry_run,
    )


@app.command()
def predict(
    context: Context,
    file: Annotated[Path, Argument(metavar="FILE", help="The experiment file, or a run folder to explain.")],
    backend: o.Backend = None,
    report: o.Report = None,
    account: o.Account = None,
    json: o.Json = False,
) -> None:
    """Compute what the backend's noise would give, at sizes past simulation. Nothing is sent."""
    from qiskit_symorg.cli import predicting

    predicting.predict(file, Login(context.obj, account), backend, report, json)


@app.command()
def submit(
    context: Context,
    file: o.FileOrFolder,
    backend: o.Backend = None,
    account: o.Account = None,
    instance: o.Instance = None,
    shots: o.Shots = None,
    seed: o.Seed = None,
    tiles: o.Tiles = None,
    out: o.Out = None,
    json: o.Json = False,
    yes: o.Yes = False,
) -> None:
    """Send a run's jobs, or those it lacks, without waiting."""
    from qiskit_symorg.cli import measuring
    from qiskit_symorg.cli.request import FileRequest

    if so.is_run_folder(file):
        measuring.refuse_overrides(file, backend=backend, shots=shots, seed=seed, tiles=tiles, out=out)
        measuring.resume(file, Login(context.obj, account, instance), json, yes, wait=False)
    else:
        measuring.submit(
            FileRequest(file, Login(context.obj, account, instance), backend, shots, seed, tiles),
            out,
            json,
            yes,
        )


@app.command()
def check(
    context: Context,
    backend: Annotated[str, Option(metavar="NAME", help="The device to check, such as ibm_fez.")],
    account: o.Account = None,
    instance: o.Instance = None,
    max_seconds: Annotated[float, Option(metavar="X", help="The most device time to spend.")] = 60,
    out: o.Out = None,
    json: o.Json = False,
    yes: o.Yes = False,
) -> None:
    """Run known states through the whole path, for a few device seconds."""
    from qiskit_symorg.cli import measuring

    measuring.check(backend, Login(context.obj, account, instance), out, max_seconds, json, yes)


@app.command()
def locate(
    context: Context,
    file: o.File,
    backend: o.Backend = None,
    account: o.Account = None,
    instance: o.Instance = None,
    shots: Annotated[int | None, Option(metavar="N", help="Shots for each layer; 8,000 by default.")] = None,
    seed: o.Seed = None,
    out: o.Out = None,
    json: o.Json = False,
    yes: o.Yes = False,
) -> None:
    """Find the couplers and qubits that break the symmetry, and a layout without them."""
    from qiskit_symorg.cli import locating
    from qiskit_symorg.cli.request import FileRequest

    request = FileRequest(file, Login(context.obj, account, instance), backend, seed=seed)
    locating.locate(request, shots, out, json, yes)


@app.command()
def status(context: Context, folder: o.Folder, account: o.Account = None, json: o.Json = False) -> None:
    """Show where a run's jobs stand. Those that have finished are stored."""
    from qiskit_symorg.cli import measuring

    measuring.show_jobs(folder, Login(context.obj, account), json)


@app.command()
def collect(
    context: Context,
    folder: o.Folder,
    wait: Annotated[bool, Option(help="Wait for the jobs in the queue.")] = True,
    account: o.Account = None,
    json: o.Json = False,
) -> None:
    """Fetch a run's results and analyse them. Nothing is sent."""
    from qiskit_symorg.cli import measuring

    measuring.collect(folder, Login(context.obj, account), json, wait)


@app.command()
def cancel(context: Context, folder: o.Folder, account: o.Account = None, json: o.Json = False) -> None:
    """Cancel the jobs that have not finished. Finished ones are kept."""
    from qiskit_symorg.cli import measuring

    measuring.show_jobs(folder, Login(context.obj, account), json, cancel=True)


@app.command()
def analyze(
    paths: Annotated[list[Path], Argument(metavar="FOLDER | FILES", help="A run folder, or files of shots.")],
    mitigate: o.Mitigate = True,
    w_h: o.WeightH = None,
    w_d: o.WeightD = None,
    w_m: o.WeightM = None,
    gamma: o.Gamma = None,
    multiplicity_share: o.Share = None,
    compliance: o.Compliance = None,
    report: o.Report = None,
    json: o.Json = False,
    symmetry: o.SymmetryName = None,
    qubits: o.Qubits = None,
    windows: o.Windows = None,
    register: o.Register = None,
    key: o.Key = None,
    label_order: o.LabelOrder = None,
    num_qubits: o.NumQubits = None,
    random_bases: o.RandomBases = False,
    calibration: o.Calibration = None,
    twirled: o.Twirled = False,
) -> None:
    """Analyse stored shots again, with no account."""
    from qiskit_symorg.cli.outside import Source, analyze_paths

    source = Source(
        paths,
        symmetry,
        qubits,
        register,
        key,
        label_order,
        num_qubits,
        random_bases,
        calibration,
        twirled,
        windows,
    )
    scoring = _given(
        w_h=w_h, w_d=w_d, w_m=w_m, gamma=gamma, multiplicity_share=multiplicity_share, compliance=compliance
    )
    analyze_paths(source, mitigate, scoring, report, json)


@app.command()
def compare(
    folders: Annotated[list[Path], Argument(metavar="FOLDERS", help="Run folders, or a folder of them.")],
    mitigate: o.Mitigate = True,
    w_h: o.WeightH = None,
    w_d: o.WeightD = None,
    w_m: o.WeightM = None,
    gamma: o.Gamma = None,
    multiplicity_share: o.Share = None,
    compliance: o.Compliance = None,
    report: o.Report = None,
    json: o.Json = False,
) -> None:
    """Set several runs side by side."""
    from qiskit_symorg.cli.results import show_side_by_side

    scoring = _given(
        w_h=w_h, w_d=w_d, w_m=w_m, gamma=gamma, multiplicity_share=multiplicity_share, compliance=compliance
    )
    show_side_by_side(folders, json, report, mitigate, scoring)


@app.command()
def sweep(
    context: Context,
    file: o.File,
    noise: Annotated[
        str | None, Option(metavar="LIST", help="Factors on the noise, such as 0,0.5,1,2.")
    ] = None,
    depth: Annotated[str | None, Option(metavar="LIST", help="Repetitions of the ansatz.")] = None,
    shots: Annotated[
        str | None, Option(metavar="LIST", help="Shots for one step: several, or one for all.")
    ] = None,
    seed: Annotated[str | None, Option(metavar="LIST", help="Seeds: several, or one for all.")] = None,
    budget: Annotated[bool, Option("--budget", help="Switch off each source of error in turn.")] = False,
    backend: Annotated[
        str | None, Option(metavar="LIST", help="A backend as for `run`, or several to compare.")
    ] = None,
    account: o.Account = None,
    instance: o.Instance = None,
    out: o.Out = None,
    json: o.Json = False,
    yes: o.Yes = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Vary noise, depth, shots or seed, compare backends or settings, or make an error budget."""
    from qiskit_symorg.cli.sweeping import run_sweep, sweep_request

    request = sweep_request(
        file,
        Login(context.obj, account, instance),
        backend,
        budget,
        noise=noise,
        depth=depth,
        shots=shots,
        seed=seed,
    )
    with request.spread(workers, scheduler) as execution:
        run_sweep(request, out, execution, json, yes, shots_given=shots is not None)


@app.command()
def train(
    context: Context,
    file: o.File,
    backend: o.Backend = None,
    account: o.Account = None,
    instance: o.Instance = None,
    shots: Annotated[int | None, Option(metavar="N", help="Shots for each circuit of the training.")] = None,
    seed: o.Seed = None,
    tiles: o.Tiles = None,
    out: o.Out = None,
    json: o.Json = False,
    yes: o.Yes = False,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Train a model, and report its loss, index and Lyapunov exponents."""
    from qiskit_symorg.cli.request import FileRequest
    from qiskit_symorg.cli.training_table import TrainingRequest

    request = FileRequest(file, Login(context.obj, account, instance), backend, shots, seed, tiles)
    with request.spread(workers, scheduler) as execution:
        TrainingRequest(request).run(out, execution, json, yes)


@app.command()
def chaos(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="The run folder of a training.")],
    json: o.Json = False,
) -> None:
    """Show how a training's weights approach their steady state."""
    from qiskit_symorg.cli.console import show

    quantities = so.Training.open(folder).chaos()
    show(json, repr(quantities), quantities.to_dict, folder=folder)


@app.command()
def symmetries(file: o.File, json: o.Json = False) -> None:
    """Check the ansatz against the symmetry, and list those it keeps."""
    from qiskit_symorg.cli import equivariance
    from qiskit_symorg.cli.request import FileRequest

    equivariance.check(FileRequest(file), json)


@app.command()
def equivariant(
    file: o.File,
    out: Annotated[Path, Argument(metavar="OUT", help="The .qasm or .qpy file to write.")],
    layers: Annotated[int | None, Option(metavar="N", help="Build a new ansatz of N layers instead.")] = None,
) -> None:
    """Twirl the ansatz into one that commutes with the symmetry."""
    from qiskit_symorg.cli.equivariance import write_equivariant
    from qiskit_symorg.cli.request import FileRequest

    write_equivariant(FileRequest(file), out, layers)


@app.command("import")
def import_(
    paths: Annotated[
        list[Path], Argument(metavar="FILES", help="Counts (JSON), arrays (.npz) or IBM downloads.")
    ],
    symmetry: o.SymmetryName = None,
    out: o.Out = None,
    title: Annotated[str | None, Option(metavar="TEXT", help="The report's title.")] = None,
    json: o.Json = False,
    qubits: o.Qubits = None,
    windows: o.Windows = None,
    register: o.Register = None,
    key: o.Key = None,
    label_order: o.LabelOrder = None,
    num_qubits: o.NumQubits = None,
    random_bases: o.RandomBases = False,
    calibration: o.Calibration = None,
    twirled: o.Twirled = False,
) -> None:
    """Store and analyse outside shots or IBM downloads."""
    from qiskit_symorg.cli.outside import Source, import_files

    source = Source(
        paths,
        symmetry,
        qubits,
        register,
        key,
        label_order,
        num_qubits,
        random_bases,
        calibration,
        twirled,
        windows,
    )
    import_files(source, out, title, json)


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
