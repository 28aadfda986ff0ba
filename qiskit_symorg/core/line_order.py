"""An order of the qubits along a line in which coupled ones stay close."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import reverse_cuthill_mckee


def line_order(num_qubits: int, pairs: np.ndarray) -> list[int]:
    """The reverse Cuthill–McKee order, of small bandwidth, for the graph of (edges, 2) `pairs`."""
    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(num_qubits, num_qubits))
    return reverse_cuthill_mckee(graph.tocsr()).tolist()
