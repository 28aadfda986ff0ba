"""A chip whose tiles are each a `Hardware` with faults of its own."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import DensityMatrix, Kraus

import qiskit_symorg as so
from qiskit_symorg.compiling.compiled import CompiledPlan, CompiledTask
from qiskit_symorg.core.plan import Plan, Shots, pack_bits, unpack_bits
from qiskit_symorg.core.tiling import one_tile
from qiskit_symorg.jobs.device import SimulatedDevice
from qiskit_symorg.jobs.store.ledger import Job
from qiskit_symorg.jobs.store.records import store_shots


def tiled_device(tiles):
    """What to give wherever a backend is taken. Tile t is on qubits 100 t, 100 t + 1, …"""
    return _Device(so.load_backend("aer"), tiles=tuple(tiles))


def mean_states(states, tiles):
    """The density matrix of each state vector under the tiles' `flips`, averaged over the tiles."""

    def flipped(state, chance):
        channel = Kraus([np.sqrt(1 - chance) * np.eye(2), np.sqrt(chance) * np.eye(2)[::-1]])
        rho = DensityMatrix(state)
        return reduce(lambda rho, qubit: rho.evolve(channel, [qubit]), range(rho.num_qubits), rho).data

    return np.array([np.mean([flipped(state, tile.flips) for tile in tiles], axis=0) for state in states])


@dataclass(frozen=True, eq=False)
class _Device(SimulatedDevice):
    tiles: tuple = ()

    def compile(self, plan, execution, reuse=None):
        def nothing(first):
            wires = tuple(range(first, first + plan.num_bits))
            task = CompiledTask(QuantumCircuit(max(wires) + 1), None, wires, wires, None)
            return CompiledPlan(wires, dict.fromkeys((task.name for task in plan.tasks), task))

        return CompiledPlan.side_by_side([nothing(100 * tile) for tile in range(len(self.tiles))])

    def split(self, store, round, plan, compiled, execution):
        return [Job(plan.executions)], None

    def run(self, store, ledger, plan, *_):
        answers = [
            hardware.answer(
                Plan(tuple(one_tile(task, number, plan.tiles) for task in plan.tasks)),
                [store.manifest["seed"], ledger.number, number],
            ).values()
            for number, hardware in enumerate(self.tiles)
        ]
        shots = [
            Shots(
                own[0].counts,
                pack_bits(np.hstack([unpack_bits(tile.packed, tile.num_bits) for tile in own])),
                plan.num_bits,
            )
            for own in zip(*answers, strict=True)
        ]
        store_shots(store, ledger, 0, dict(enumerate(shots)))
