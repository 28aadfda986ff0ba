"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

File = Annotated[Path, Argument(metavar="FILE", help="The experiment file (TOML).")]
FileOrFolder = Annotated[
    Path, Argument(metavar="FILE", help="The experiment file, or a run folder to resume.")
]
Folder = Annotated[Path, Argument(metavar="FOLDER", help="A run folder.")]

Backend = Annotated[
    str | None,
    Option(metavar="NAME", help="aer, fake_torino, ibm_fez, ..., a noise profile or a calibration file."),
]
Account = Annotated[str | None, Option(metavar="NAME", help="A saved IBM account, in place of the default.")]
Instance = Annotated[str | None, Option(metavar="NAME", help="The IBM instance that pays: its name or CRN.")]
Shots = Annotated[int | None, Option(metavar="N", help="Shots for one step, over all its bases.")]
Seed = Annotated[int | None, Option(metavar="N", help="The seed of the bases and of simulated shots.")]
Tiles = Annotated[
    str | None, Option(metavar="N", help="Run N copies side by side on the chip, or as many as pay: auto.")
]
Out = Annotated[Path | None, Option(metavar="DIR", help="The run folder. By default, one under runs/.")]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Spend device time without asking.")]
Workers = Annotated[int | None, Option(metavar="N", min=1, help="Simulate in N local processes.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Simulate on this Dask scheduler.")]
Mitigate = Annotated[bool, Option(help="Correct readout error with the run's own calibration.")]

WeightH = Annotated[float | None, Option(metavar="X", help="The weight of the sector entropy H.")]
WeightD = Annotated[float | None, Option(metavar="X", help="The weight of the coherence term D.")]
WeightM = Annotated[float | None, Option(metavar="X", help="The weight of the metastability M.")]
Gamma = Annotated[float | None, Option(metavar="X", help="The penalty on the defects.")]
Share = Annotated[
    float | None, Option(metavar="X", help="The share of D_mult in D; 0 for the paper's tables.")
]
Compliance = Annotated[
    str | None, Option(metavar="KIND", help="paper, or size-free for a C that sees breaking at any size.")
]

Report = Annotated[
    Path | None,
    Option("--report", "--out", metavar="PATH", help="The report's .html file, or a folder for it."),
]
SymmetryName = Annotated[
    str | None,
    Option("--symmetry", metavar="NAME", help='For outside data: U1 (default), SU2, "U1 * Reflection", ...'),
]
Qubits = Annotated[str | None, Option(metavar="LIST", help="Keep only these qubits, such as 5,7 or 0-3.")]
Windows = Annotated[
    int | None, Option(metavar="K", help="Score every K neighbouring qubits of outside data.")
]
Register = Annotated[str | None, Option(metavar="NAME", help="The register to read from an IBM download.")]
Key = Annotated[
    str | None, Option(metavar="PATH", help="Where the counts are in the JSON, such as counts.run1.")
]
LabelOrder = Annotated[
    str | None,
    Option(metavar="ORDER", help="qiskit if a label's first letter is the leftmost bit, else reversed."),
]
NumQubits = Annotated[int | None, Option(metavar="N", help="The width of counts that have no basis label.")]
Calibration = Annotated[
    Path | None, Option(help='Correct readout error by this JSON file: {"000": counts, "111": counts}.')
]
Twirled = Annotated[
    bool, Option("--twirled", help="The shots and their calibration were read through random flips.")
]
RandomBases = Annotated[
    bool, Option("--random-bases", help="The Pauli bases were drawn uniformly at random.")
]
