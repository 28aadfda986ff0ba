"""The tic-tac-toe classifier of Meyer et al. (arXiv:2205.06217), with and without the board's symmetry."""

import numpy as np
from _output import parse_options, show_table, write_csv
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

import qiskit_symorg as so

# The squares are numbered row by row. A quarter turn and a mirror generate the board's eight symmetries.
TURN, MIRROR = [2, 5, 8, 1, 4, 7, 0, 3, 6], [2, 1, 0, 5, 4, 3, 8, 7, 6]
CORNERS, EDGES, MIDDLE = [0, 2, 6, 8], [1, 3, 5, 7], [4]
LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
BESIDE = [(c, e) for c in CORNERS for e in EDGES if abs(c // 3 - e // 3) + abs(c % 3 - e % 3) == 1]
# The gates of each entry share a weight in the equivariant model, and have one each in the other.
BLOCK = [(gate, [[q] for q in part]) for part in (CORNERS, EDGES, MIDDLE) for gate in ("rx", "ry")]
BLOCK += [("cry", BESIDE), ("cry", [(e, 4) for e in EDGES]), ("cry", [(4, c) for c in CORNERS])]
# One output for each class: O has won, nobody has, X has won.
OBSERVABLES = [{f"Z{q}": 1 / len(part) for q in part} for part in (CORNERS, MIDDLE, EDGES)]


def network(equivariant: bool, uploads: int = 3) -> so.Model:
    squares, circuit = ParameterVector("x", 9), QuantumCircuit(9)
    count = len(BLOCK) if equivariant else sum(len(places) for _, places in BLOCK)
    weights = iter(ParameterVector("w", uploads * count))
    for _ in range(uploads):
        for qubit, square in enumerate(squares):
            circuit.rx(2 * np.pi / 3 * square, qubit)
        for gate, places in BLOCK:
            shared = next(weights) if equivariant else None
            for qubits in places:
                getattr(circuit, gate)(shared if equivariant else next(weights), *qubits)
    return so.Model(circuit, OBSERVABLES, input_params=squares)


def games() -> tuple[np.ndarray, np.ndarray]:
    """The 5,478 boards that play can reach, with 1 for X and −1 for O, and the winner of each or 0."""
    boards = np.array(list(np.ndindex((3,) * 9))) - 1
    x_won, o_won = ((boards[:, LINES].sum(axis=2) == 3 * player).any(axis=1) for player in (1, -1))
    legal = np.where(boards.sum(axis=1) == 1, ~o_won, (boards.sum(axis=1) == 0) & ~x_won)
    return boards[legal], (x_won.astype(int) - o_won)[legal]


def samples(seed: int, each: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """A training and a test set with no board in common, `each` of every class, and targets of ±1."""
    (boards, winners), rng = games(), np.random.default_rng(seed)
    drawn = [rng.choice(np.flatnonzero(winners == w), (2, each), replace=False) for w in (-1, 0, 1)]
    return [(boards[chosen], 2 * np.eye(3)[winners[chosen] + 1] - 1) for chosen in np.hstack(drawn)]


def study(model: so.Model, board: so.Symmetry, seed: int, each: int, epochs: int) -> dict[str, float]:
    (inputs, targets), test = samples(seed, each)
    options = {"optimizer": so.Adam(0.1, batch=15), "epochs": epochs, "tangents": 1, "seed": seed}
    training = so.train(model, inputs, targets, **options)
    index = training.index_history(board, inputs=test[0][::5], checkpoints=1)[0].ideal
    size_free, exponent = index.rescore(so.Scoring(compliance="size-free")), training.lyapunov()[0]
    return {
        "training accuracy": training.accuracy.value,
        "test accuracy": model.accuracy(training.weights[-1], *test),
        "C": index.compliance.value,
        "Ψ_G": index.psi.value,
        "size-free C": size_free.compliance.value,
        "size-free Ψ_G": size_free.psi.value,
        "λ1": exponent.value,
        "λ1 low": exponent.low,
        "λ1 high": exponent.high,
    }


def main() -> None:
    options = parse_options(__file__, __doc__)
    seeds, each, epochs, uploads = (2, 5, 2, 1) if options.quick else (10, 60, 20, 3)
    board, rows, means = so.Symmetry.from_permutations([TURN, MIRROR]), [], []
    for name, model in (
        ("Equivariant", network(True, uploads)),
        ("Not equivariant", network(False, uploads)),
    ):
        found = [study(model, board, seed, each, epochs) for seed in range(seeds)]
        rows += [[name, seed, *result.values()] for seed, result in enumerate(found)]
        columns = np.array([list(result.values()) for result in found]).T
        means.append([name, model.num_weights, *(f"{c.mean():.3f} ± {c.std(ddof=1):.3f}" for c in columns)])
    write_csv(options.out / "seeds.csv", ["model", "seed", *found[0]], rows)
    show_table(options.out / "means.csv", ["model", "weights", *found[0]], means)


if __name__ == "__main__":
    main()
