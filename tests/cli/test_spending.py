"""What the commands spend on IBM's devices, and on whose bill."""

from pathlib import Path

import pytest

from qiskit_symorg.cli.main import main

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
