"""Circuits from OpenQASM 2, OpenQASM 3 and QPY files."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qasm2, qpy
from qiskit.circuit import (
    BoxOp,
    CircuitInstruction,
    Gate,
    Instruction,
    Parameter,
    ParameterVector,
)
from qiskit.circuit.library import UnitaryGate, get_standard_gate_name_mapping
from qiskit.quantum_info import Operator

from qiskit_symorg.circuits.normalise import keep_parameters
from qiskit_symorg.circuits.values import vector_element
from qiskit_symorg.core.errors import InputError
from qiskit_symorg.readers.qasm_layout import with_measured_layout
from qiskit_symorg.readers.tables import checked_file, line_error, read_text

# Each is far past what a device can run, and keeps a wrong or mistyped file from filling the memory.
MAX_QASM_BYTES = 20 * 10**6
MAX_QPY_BYTES = 200 * 10**6
MAX_QUBITS = 10_000
MAX_GATES = 2_000_000

DECLARED_ORDER = "declared_parameters"
"""Metadata of a circuit whose file declares its parameters in another order than Qiskit sorts them."""

_STANDARD = get_standard_gate_name_mapping()
_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_REGISTER = re.compile(r"\b(?:[qc]reg\s+\w+|qubit|bit)\s*\[\s*(\d+)|\$(\d+)")
_QASM3_WORD = re.compile(r"stdgates\.inc|\bqubit\b|\binput\b|\$\d")
_BEYOND_THE_READER = re.compile("type error|cannot be resolved into a Qiskit|unsupported binary operation")


def read_circuit(path: str | Path) -> QuantumCircuit:
    """The one circuit in a file: QPY if its name ends in .qpy, else OpenQASM of the version it states."""
    path = Path(path)
    circuit = _read_qpy(path) if path.suffix.lower() == ".qpy" else _read_qasm(path)
    if not 0 < circuit.num_qubits <= MAX_QUBITS:
        raise InputError(f"{path} declares {circuit.num_qubits:,} qubits. Give 1 to {MAX_QUBITS:,}.")
    return circuit


def _read_qpy(path: Path) -> QuantumCircuit:
    checked_file(path, MAX_QPY_BYTES)
    try:
        with path.open("rb") as file:
            circuits = qpy.load(file)
    except Exception as error:  # A damaged file fails wherever its bytes lead the reader.
        raise InputError(f"{path} is not a readable QPY file ({error}). Save it with qpy.dump.") from None
    # QPY keeps the label of an inverted StatePreparation, at any depth, but loads it as not inverted.
    if b"State Preparation Dg" in path.read_bytes():
        raise InputError(
            f"{path} holds the inverse of a StatePreparation, which Qiskit loads without the inverse. "
            "Save the circuit after decompose()."
        )
    if len(circuits) != 1:
        raise InputError(f"{path} holds {len(circuits)} circuits. Save each in a file of its own.")
    return _relinked(circuits[0])


def _relinked(circuit: QuantumCircuit) -> QuantumCircuit:
    """QPY's reader leaves the parameters of annotated operations out of `circuit.parameters`."""
    for position, item in enumerate(list(circuit.data)):
        if item.name in ("annotated", "box"):
            operation = item.operation
            if isinstance(operation, BoxOp):
                operation = operation.replace_blocks([_relinked(operation.body.copy())])
            circuit.data[position] = CircuitInstruction(operation, item.qubits, item.clbits)
    return circuit


def _read_qasm(path: Path) -> QuantumCircuit:
    text = read_text(path, MAX_QASM_BYTES)
    code = _blanked(_COMMENT, text)
    for register in _REGISTER.finditer(code):
        if float(register[1] or register[2]) > MAX_QUBITS:
            line = code.count("\n", 0, register.start()) + 1
            raise line_error(path, text, line, f"more than the limit of {MAX_QUBITS:,} qubits or bits")
    version = re.search(r"\bOPENQASM\s+(\d)", code)
    is_third = version[1] != "2" if version else bool(_QASM3_WORD.search(code))
    try:
        parsed = _parse_qasm3(code) if is_third else _parse_qasm2(_with_includes(code, path.parent))
        circuit = _with_standard_gates(parsed)
    except Exception as error:  # The parsers raise many kinds, from ZeroDivisionError to their own.
        raise _parse_error(path, text, error) from None
    if is_third:
        _restore_names(circuit, re.findall(r"\binput\s+\w+\s*(?:\[[^\]]*\])?\s*(\w+)\s*;", code))
    circuit.name = "circuit"
    return with_measured_layout(path, circuit, parsed.layout is not None, is_third)


def _blanked(pattern: str | re.Pattern[str], text: str) -> str:
    """The text without the matches, and with its lines numbered as before."""
    return re.sub(pattern, lambda match: " " + "\n" * match[0].count("\n"), text)


def _with_includes(code: str, folder: Path) -> str:
    """Each included file in place of its `include`, on that one line."""

    def content(include: re.Match[str]) -> str:
        included = _blanked(_COMMENT, read_text(folder / include[1], MAX_QASM_BYTES))
        return _with_includes(included, folder).replace("\n", " ")

    return re.sub(r'\binclude\s*"(?!qelib1\.inc")(.*?)"\s*;', content, code)


def _parse_qasm2(code: str) -> QuantumCircuit:
    """Exporters call gates such as swap and ryy without defining them. The file's own definition wins."""
    code = re.sub(r"\bdelay_\d{9,}\b", "delay", code)  # Qiskit names each further delay by its address.
    taken = set(re.findall(r"\b(?:gate|[qc]reg)\s+(\w+)", code))
    known = {gate.name: gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS} | {
        name: qasm2.CustomInstruction(name, len(gate.params), gate.num_qubits, gate.base_class)
        for name, gate in _STANDARD.items()
        if isinstance(gate, Gate) and gate.num_qubits
    }
    used = sorted(known.keys() & set(re.findall(r"[;{)]\s*([a-z]\w*)", code)) - taken)
    # After the opaque declaration of a gate that it knows, Qiskit's parser takes each gate for another.
    code = _blanked(rf"\bopaque\s+(?:{'|'.join(used)})\b[^;]*;", code) if used else code
    return qasm2.loads(
        # OpenQASM 2 cannot control a gate, so a global phase never shows.
        code if "gphase" in taken else _blanked(r"\bgphase\s*\([^;]*;", code),
        custom_instructions=[replace(known[name], builtin=True) for name in used],
        custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
    )


def _parse_qasm3(text: str) -> QuantumCircuit:
    from qiskit_symorg.readers.qasm3 import loads  # Its parser takes a while to import.

    return loads(text)


def _parse_error(path: Path, text: str, error: Exception) -> InputError:
    message = str(getattr(error, "message", error))
    if place := re.match(r"(?:<input>:|L)?(\d+)(?:,|:C)(\d+): (.*)", message, re.DOTALL):
        problem = place[3]
        if _BEYOND_THE_READER.search(problem):
            problem = f"Qiskit cannot read this expression ({problem}). Save the circuit with qpy.dump"
        return line_error(path, text, int(place[1]), problem, int(place[2]))
    # A syntax error of OpenQASM 3 has no message; the token that caused it is two exceptions down.
    for cause in getattr(error.__cause__, "args", ()):
        if token := getattr(cause, "offendingToken", None):
            problem = f"unexpected {token.text!r}; check this line and the end of the one before"
            return line_error(path, text, token.line, problem, token.column)
    return InputError(f"{path} cannot be read as OpenQASM: {message or type(error).__name__}")


def _with_standard_gates(parsed: QuantumCircuit) -> QuantumCircuit:
    """Replace each gate that the file defines: by Qiskit's own if it is that gate, else by its body.

    Exports spell out even RZZ, and a gate that merely has a standard name would be compiled as that one.
    """
    verified: dict[tuple, type | None] = {}
    sizes: dict[str, int] = {}

    def size(instruction: CircuitInstruction) -> int:
        if not _has_own_body(instruction):
            return 1
        if instruction.name not in sizes:
            sizes[instruction.name] = sum(map(size, instruction.operation.definition.data))
        return sizes[instruction.name]

    def append(target: QuantumCircuit, source: QuantumCircuit, qubits: list) -> None:
        wires = dict(zip(source.qubits, qubits, strict=True))
        for instruction in source.data:
            operation, mapped = instruction.operation, [wires[qubit] for qubit in instruction.qubits]
            if not _has_own_body(instruction):
                target.append(operation, mapped, instruction.clbits, copy=False)
                continue
            namesake = _STANDARD.get(re.sub(r"(_\d+)+$", "", operation.name))
            # A gate that is the standard one at one plain parameter is so at any other.
            angles = operation.params if namesake else []
            pattern = [angles.index(own) if isinstance(own, Parameter) else str(own) for own in angles]
            key = (type(operation), operation.name, *pattern)
            if key not in verified:
                verified[key] = _standard_class(operation, namesake)
            if gate_class := verified[key]:
                target.append(gate_class(*operation.params), mapped, copy=False)
            else:
                append(target, operation.definition, mapped)

    if sum(map(size, parsed.data)) > MAX_GATES:
        raise ValueError(f"its definitions expand to more than the limit of {MAX_GATES:,} gates.")
    circuit = QuantumCircuit(parsed.qubits, parsed.clbits, global_phase=parsed.global_phase)
    append(circuit, parsed, parsed.qubits)
    keep_parameters(circuit, parsed)
    return circuit


def _has_own_body(instruction: CircuitInstruction) -> bool:
    if instruction.is_standard_gate():
        return False
    gate = instruction.operation
    return isinstance(gate, Gate) and not isinstance(gate, UnitaryGate) and gate.definition is not None


def _standard_class(gate: Gate, namesake: Instruction | None) -> type | None:
    """The class of `namesake`, if `gate` does the same at generic values of its free parameters."""
    shape = (gate.num_qubits, len(gate.params))
    if not isinstance(namesake, Gate) or (namesake.num_qubits, len(namesake.params)) != shape:
        return None
    both = QuantumCircuit(gate.num_qubits)
    both.append(namesake.base_class(*gate.params).inverse(), both.qubits)
    both.compose(gate.definition, inplace=True)
    both.assign_parameters(np.sqrt(np.arange(both.num_parameters) + 0.5), inplace=True)
    return namesake.base_class if Operator(both).equiv(np.eye(2**gate.num_qubits)) else None


def _restore_names(circuit: QuantumCircuit, declared: list[str]) -> None:
    """Undo the export's renaming of w[10] to _w_10_, so that parameters sort as they did before it."""
    by_name = {parameter.name: parameter for parameter in circuit.parameters}
    declared = [name for name in declared if name in by_name]
    families: dict[str, dict[str, int]] = defaultdict(dict)
    for name in declared:
        if element := vector_element(name):
            families[element[0]][name] = element[1]
    restored: dict[str, Parameter] = {}
    for stem, indices in families.items():
        # Exports declare parameters in the circuit's order: 10 comes before 2 only outside a vector.
        if list(indices) == sorted(indices) and list(indices.values()) != sorted(indices.values()):
            restored |= {name: Parameter(f"{stem}[{index}]") for name, index in indices.items()}
        else:
            vector = ParameterVector(stem, max(indices.values()) + 1)
            restored |= {name: vector[index] for name, index in indices.items()}
    circuit.assign_parameters({by_name[name]: new for name, new in restored.items()}, inplace=True)
    order = [restored[name].name if name in restored else name for name in declared]
    if order != [parameter.name for parameter in circuit.parameters]:
        circuit.metadata[DECLARED_ORDER] = order
