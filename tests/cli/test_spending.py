"""What the commands spend on IBM's devices, and on whose bill."""

import warnings
from pathlib import Path
from signal import SIGTERM
from unittest import mock

import pytest
from qiskit_ibm_runtime import QiskitRuntimeService

from qiskit_symorg.cli.main import main, run_command_line
from tests.jobs.ibm.server import INSTANCE, OTHER_INSTANCE

pytestmark = pytest.mark.usefixtures("unplotted")

TRAINING = """[training]
observable = "IZ"
targets = "values.csv"
epochs = 2
rate = 0.2
shots = 50
checkpoints = 3
"""


@pytest.fixture
def training(experiment, ibm):
    def write(device):
        file = experiment(f'{TRAINING}[device]\nbackend = "{ibm.name}"\n{device}', 'weights = "values.csv"\n')
        return ["train", file, "--out", "run", "--yes"]

    return write


def test_a_training_and_its_checkpoints_share_one_budget(symorg, training, ibm):
    """Six jobs of 5 s do not fit into 24 s, also when the command or a checkpoint's folder is resumed."""
    ibm.charge, command = 5.0, training("max_seconds = 24")
    for attempt in (command, command, ["run", "run", "--yes"]):
        assert main(attempt, ibm.service) != 0
    for checkpoint in Path("run").glob("index/*/update-*"):
        main(["submit", checkpoint, "--yes"], ibm.service)
    assert [job.state for job in ibm.live_jobs] == ["Completed"] * 4
    assert ibm.charged() <= 24
    symorg(*training("max_seconds = 40"), service=ibm.service)
    assert len(ibm.live_jobs) == 6


@pytest.fixture
def two_instances(ibm, monkeypatch):
    """The default account is on one instance, and the account "lab" on the other."""
    resolver = "qiskit_ibm_runtime.api.client_parameters.default_runtime_url_resolver"
    monkeypatch.setattr(resolver, lambda *_: f"{ibm.url}/api/v1")
    ibm.instances, ibm.usage["usage_limit_seconds"] = [INSTANCE, OTHER_INSTANCE], 600
    for name, token, instance in (("home", ibm.token, INSTANCE), ("lab", "another key", OTHER_INSTANCE)):
        QiskitRuntimeService.save_account(token, ibm.url, instance, name=name, set_as_default=name == "home")


@pytest.mark.usefixtures("two_instances")
@pytest.mark.parametrize(
    ("keys", "options"),
    [
        ('instance = "other"', []),
        ('account = "lab"', []),
        ("", ["--instance", "other"]),
        ("", ["--account", "lab"]),
    ],
)
def test_the_payer_is_named_shown_and_kept(symorg, experiment, ibm, keys, options):
    file, shown = (
        experiment(f'[device]\nbackend = "{ibm.name}"\n{keys}'),
        "other (pay-as-you-go plan; 600 s are left)",
    )
    assert shown in symorg("plan", file, *options).out
    ibm.failing = {0, 1, 2}
    assert shown in symorg("run", file, "--out", "run", "--yes", *options, code=1).err
    assert shown in symorg("run", "run", "--yes", code=1).err
    assert (
        shown
        in symorg("run", experiment(f'[device]\nbackend = "{ibm.name}"'), "--out", "run", "-y", code=1).err
    )
    assert "instance (pay" in symorg("submit", "run", "--instance", "instance", "--yes").err
    assert [job.instance for job in ibm.jobs] == [OTHER_INSTANCE] * 3 + [INSTANCE]


@pytest.mark.usefixtures("two_instances")
def test_a_folder_logs_in_to_the_account_that_it_began_with(symorg, experiment, ibm):
    ibm.hold, file = True, experiment(f'[device]\nbackend = "{ibm.name}"')
    symorg("submit", file, "--out", "run", "--yes", "--account", "lab")
    ibm.instances = [OTHER_INSTANCE]  # The default account no longer works.
    assert symorg("status", "run", "--json").json["counts"] == {"queued": 1}
    assert "Did you mean 'lab'" in symorg("cancel", "run", "--account", "labs", code=2).err


def test_a_rehearsal_needs_no_account(symorg, experiment):
    symorg(
        "plan", experiment('[device]\naccount = "lab"\ninstance = "other"'), "--backend", "aer", "--dry-run"
    )


def test_the_command_holds_one_session_for_a_training_and_its_checkpoints(symorg, training, ibm):
    symorg(*training('mode = "session"\nmax_seconds = 100'), service=ibm.service)
    assert ([session["state"] for session in ibm.sessions], len(ibm.jobs)) == (["closed"], 6)


def test_plan_asks_for_a_dry_run(symorg, training, ibm):
    ibm.plan, ibm.charge = "Flex", 5.0
    assert (
        symorg("plan", training("")[1], "--dry-run", "--json", service=ibm.service).json["device_seconds"]
        == 30
    )
    assert (ibm.charged(), list(Path().rglob("manifest.json"))) == (0, [])


@pytest.mark.usefixtures("two_instances", "symorg")
def test_sigterm_closes_the_session(training, ibm, monkeypatch):
    ibm.hold, handlers = True, {}
    monkeypatch.setattr("signal.signal", handlers.__setitem__)
    monkeypatch.setattr("qiskit_symorg.cli.main.gc", mock.Mock())
    monkeypatch.setattr("warnings.formatwarning", warnings.formatwarning)
    monkeypatch.setattr("qiskit_symorg.jobs.acquisition.sleep", lambda _: handlers[SIGTERM](SIGTERM, None))
    monkeypatch.setattr("sys.argv", ["symorg", *training('mode = "session"')])
    with pytest.raises(SystemExit, match="143"):
        run_command_line()
    assert [session["accepting_jobs"] for session in ibm.sessions] == [False]
