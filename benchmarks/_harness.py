"""Timing, options and tables for all benchmarks. The peers' interpreter loads it too."""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}


def cpu_seconds(work, repeats):
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def in_own_process(script, *arguments, python=sys.executable):
    """What `script --child` prints last. On Linux a child's peak memory is at least its parent's."""
    command = [python, script, "--child", json.dumps(arguments)]
    output = subprocess.run(command, env=os.environ | ONE_THREAD, stdout=subprocess.PIPE, check=True)
    return json.loads(output.stdout.splitlines()[-1])


def argument_parser(script, description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, default=Path("output") / Path(script).stem)
    parser.add_argument("--quick", action="store_true", help="a reduced size")
    return parser


def peer_options(script, description):
    """The options of a script that times each side `in_own_process`."""
    parser = argument_parser(script, description)
    parser.add_argument("--peer-python", help="an interpreter that has the peers")
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    return parser.parse_args()


def row(*cells, style=".3g"):
    return (
        "| "
        + " | ".join(f"{cell:{style}}" if isinstance(cell, float) else str(cell) for cell in cells)
        + " |"
    )


def header(*titles):
    return row(*titles) + "\n" + row(*["---"] * len(titles))


def publish(lines, folder):
    """Print the lines as they come, and keep them as `table.md`."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "table.md").open("w", encoding="utf-8") as file:
        for line in lines:
            print(line, flush=True)
            print(line, file=file)


def rms(values, axis=None):
    return np.sqrt(np.mean(np.square(values), axis=axis))
