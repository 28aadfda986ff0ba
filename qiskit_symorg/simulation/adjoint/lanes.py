"""A Numba type for four complex numbers that move together, each from a state of its own.

LLVM does not vectorise a gate's loop well by itself: the loop over states is short, and it cannot prove that
two amplitudes never overlap. Naming the vectors fixes that on any processor, since LLVM splits them to fit.
An array of them has the shape (entries, 2, WIDTH): the real parts, then the imaginary ones.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

WIDTH = 4
"""One AVX2 register. With more, the numbers of one gate would not fit into its sixteen."""

# Callers do not pass the typing context, which Numba's own annotation would demand.
intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic

_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_PAIR = ir.LiteralStructType([_VECTOR, _VECTOR])
_FLAGS = ("contract", "nnan", "nsz")
"""They let LLVM fuse a product with a sum, and drop a product with 0. It may not reorder sums."""


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _PAIR)


def _parts(builder: Any, value: Any) -> list[Any]:
    return [builder.extract_value(value, part) for part in range(2)]


def _joined(builder: Any, x: Any, y: Any) -> Any:
    return builder.insert_value(builder.insert_value(_PAIR(ir.Undefined), x, 0), y, 1)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _PAIR.as_pointer()), [arguments[1]])


@intrinsic
def load(_typing: Any, array: Any, entry: Any) -> Any:
    """One entry of a C-contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LANES(array, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, entry: Any, value: Any) -> Any:
    """Overwrite one entry of a C-contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.none(array, types.intp, _LANES), emit


@intrinsic
def spread(_typing: Any, number: Any) -> Any:
    """One complex number in every lane."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        first_lane = ir.VectorType(ir.IntType(32), WIDTH)(None)
        empty = _VECTOR(ir.Undefined)
        parts = (builder.insert_element(empty, x, ir.IntType(32)(0)) for x in _parts(builder, arguments[0]))
        return _joined(builder, *(builder.shuffle_vector(part, empty, first_lane) for part in parts))

    return _LANES(types.complex128), emit


@intrinsic
def conjugate(_typing: Any, value: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        x, y = _parts(builder, arguments[0])
        return _joined(builder, x, builder.fneg(y))

    return _LANES(_LANES), emit


@intrinsic
def real(_typing: Any, value: Any) -> Any:
    """Re z, as a complex number."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _joined(builder, _parts(builder, arguments[0])[0], _VECTOR(None))

    return _LANES(_LANES), emit


@intrinsic
def imaginary(_typing: Any, value: Any) -> Any:
    """Im z, as a complex number."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _joined(builder, _parts(builder, arguments[0])[1], _VECTOR(None))

    return _LANES(_LANES), emit


def _multiply_add(builder: Any, left: Any, right: Any, rest: Any) -> Any:
    def fused(x: Any, y: Any, z: Any) -> Any:
        return builder.fadd(builder.fmul(x, y, flags=_FLAGS), z, flags=_FLAGS)

    (a, b), (c, d), (e, f) = (_parts(builder, value) for value in (left, right, rest))
    return _joined(builder, fused(a, c, fused(builder.fneg(b), d, e)), fused(a, d, fused(b, c, f)))


@intrinsic
def multiply_add(_typing: Any, left: Any, right: Any, rest: Any) -> Any:
    """left × right + rest, as four fused instructions."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _multiply_add(builder, *arguments)

    return _LANES(_LANES, _LANES, _LANES), emit


@type_callable(operator.add)
@type_callable(operator.mul)
def _type_arithmetic(_context: Any) -> Callable[[Any, Any], Any]:
    return lambda left, right: _LANES if left == right == _LANES else None


@lower_builtin(operator.add, _LanesType, _LanesType)
def _add(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    pairs = zip(*(_parts(builder, argument) for argument in arguments), strict=True)
    return _joined(builder, *(builder.fadd(x, y, flags=_FLAGS) for x, y in pairs))


@lower_builtin(operator.mul, _LanesType, _LanesType)
def _multiply(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
    return _multiply_add(builder, arguments[0], arguments[1], _PAIR(None))
