"""A damaged file is read or refused with an InputError. Nothing else escapes a reader."""

import io
import json
import random

import numpy as np
import pytest

from qiskit_symorg.core.errors import InputError
from qiskit_symorg.readers.arrays import read_array, read_arrays
from qiskit_symorg.readers.circuits import read_circuit
from qiskit_symorg.readers.shots import read_shot_data
from qiskit_symorg.readers.tables import read_toml
from qiskit_symorg.readers.values import read_columns

PIECES = [*(bytes([byte]) for byte in b'\n\r\0\t ,;"[]{}()-.#$_/*019ex\xff'), b"1e999", b"null", b"9" * 30]


def array_bytes(save, *arrays, **named):
    save(file := io.BytesIO(), *arrays, **named)
    return file.getvalue()


SAMPLES = {
    "a.csv": (b"step,w[0],w[1]\n0,0.5,1\n1,2,3e-1\n", lambda path: read_columns(path, ["w[0]", "w[1]"])),
    "a.toml": (b'title = "a"\n[device]\nlayout = [1, 2]\n', read_toml),
    "a.json": (
        json.dumps([{"XZ": {"0 1": 5, "0x3": 2}}, {"10": 1}]).encode(),
        lambda path: read_shot_data([path]),
    ),
    "nested.json": (
        b'{"a": {"b": {"XZ": {"01": 5}}}}',
        lambda path: read_shot_data([path], key="a.*", label_order="reversed"),
    ),
    "2.qasm": (b'OPENQASM 2.0;\ninclude "qelib1.inc";\nqreg q[2];\nrzz(pi/2) q[0],q[1];\n', read_circuit),
    "3.qasm": (b"OPENQASM 3;\ninput float _w_0_;\nqubit[2] q;\nU(_w_0_/2,0,1) q[1];\n", read_circuit),
    "a.npy": (array_bytes(np.save, np.eye(2)), read_array),
    "a.npz": (array_bytes(np.savez_compressed, bits=np.eye(2)), lambda path: read_arrays(path, ["bits"])),
}


@pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore:Reading `.npy`")
@pytest.mark.parametrize("name", SAMPLES)
def test_damage_is_read_or_refused(tmp_path, name):
    sample, read = SAMPLES[name]
    path, rng, refusals = tmp_path / name, random.Random(name), 0
    path.write_bytes(sample)
    read(path)
    for _ in range(200):
        damaged = bytearray(sample)
        for _ in range(rng.randint(1, 3)):
            start = rng.randrange(len(damaged))
            damaged[start : start + rng.randint(0, 3)] = rng.choice(PIECES) * rng.randint(0, 2)
        path.write_bytes(damaged)
        try:
            read(path)
        except InputError as error:
            assert name in str(error)
            refusals += 1
    assert refusals > 20
