from qiskit_symorg.index.intervals import Bracket as Bracket
