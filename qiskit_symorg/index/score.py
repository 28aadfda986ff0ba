from qiskit_symorg.index.index import score as score
