"""A vector of 32 floats for Numba, which LLVM maps onto the processor's registers.

Rows are short and their width is known only at run time. For such loops Numba's own vectoriser
keeps sums in memory and spends most of its time on loop heads and tails.
"""

import operator
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 32
_FLOATS_PER_CACHE_LINE = 16

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_VECTOR = ir.VectorType(_FLOAT, LANES)
_ZERO = ir.Constant(_VECTOR, None)
_FAST = ("contract", "arcp")  # not "nnan": a diverging run must still show its NaN


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


lanes = LanesType()


def _call(builder: Any, name: str, result: Any, *args: Any, **options: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **options)


def _repeat(builder: Any, scalar: Any) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(scalar.type, LANES), None), scalar, _INT(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_INT, LANES), None))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    return value if kind == lanes else _repeat(builder, context.cast(builder, value, kind, types.float32))


def _floats(count: int) -> Any:
    return ir.VectorType(_FLOAT, count)


def _first(count: int) -> Any:
    return ir.Constant(ir.VectorType(_INT, count), list(range(count)))


def _by_length(builder: Any, left: Any) -> Iterator[int | None]:
    """Enters a branch for a whole vector, for half of one, and for any other tail. Masks are slow."""
    with builder.if_else(builder.icmp_signed(">=", left, _INT(LANES)), likely=True) as (whole, tail):
        with whole:
            yield LANES
        with tail, builder.if_else(builder.icmp_signed("==", left, _INT(LANES // 2))) as (half, other):
            with half:
                yield LANES // 2
            with other:
                yield None


def _locate(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, column: Any) -> tuple[Any, ...]:
    """The address of ``matrix[row, column]``; how many floats of the row are left; which lanes they fill."""
    assert kind.ndim == 2 and kind.layout == "C" and kind.dtype == types.float32
    array = context.make_array(kind)(context, builder, matrix)
    width = builder.extract_value(array.shape, 1)
    address = builder.gep(array.data, [builder.add(builder.mul(row, width), column)])
    left = builder.trunc(builder.sub(width, column), _INT)
    return (
        builder.bitcast(address, _VECTOR.as_pointer()),
        left,
        builder.icmp_signed("<", _first(LANES), _repeat(builder, left)),
    )


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """``matrix[row, column : column + LANES]``, with zeros past the row's end."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, left, inside = _locate(context, builder, matrix, *args)
        result = cgutils.alloca_once(builder, _VECTOR)
        for length in _by_length(builder, left):
            if length:
                loaded = builder.load(builder.bitcast(address, _floats(length).as_pointer()), align=4)
                loaded = builder.shuffle_vector(loaded, _floats(length)([0.0] * length), _first(LANES))
            else:
                name = f"llvm.masked.load.v{LANES}f32.p0"
                loaded = _call(builder, name, _VECTOR, address, _INT(4), inside, _ZERO)
            builder.store(loaded, result)
        return builder.load(result)

    return lanes(matrix, types.intp, types.intp), generate


@intrinsic
def as_wide(typing: Any, matrix: Any, width: Any) -> Any:
    """The same matrix, which must have this width. If that is a constant, ``load`` needs no branch."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(matrix)(context, builder, args[0])
        array.shape = builder.insert_value(array.shape, args[1], 1)
        return array._getvalue()

    return matrix(matrix, types.intp), generate


@intrinsic
def load_row(typing: Any, matrix: Any, row: Any) -> Any:
    """A row of a matrix that is exactly ``LANES`` wide."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = context.make_array(matrix)(context, builder, args[0]).data
        return builder.load(builder.gep(builder.bitcast(start, _VECTOR.as_pointer()), [args[1]]), align=4)

    return lanes(matrix, types.uintp), generate


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write ``matrix[row, column : column + LANES]``, but nothing past the row's end."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, left, inside = _locate(context, builder, matrix, *args[:3])
        for length in _by_length(builder, left):
            if length:
                part = builder.shuffle_vector(args[3], _ZERO, _first(length))
                builder.store(part, builder.bitcast(address, part.type.as_pointer()), align=4)
            else:
                name = f"llvm.masked.store.v{LANES}f32.p0"
                _call(builder, name, ir.VoidType(), args[3], address, _INT(4), inside)

    return types.void(matrix, types.intp, types.intp, lanes), generate


@intrinsic
def prefetch(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Start to bring what ``load`` would read into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, _, inside = _locate(context, builder, matrix, *args)
        start = builder.bitcast(vector, _FLOAT.as_pointer())
        for line in range(0, LANES, _FLOATS_PER_CACHE_LINE):
            is_in_row = builder.extract_element(inside, _INT(line))
            address = builder.gep(start, [builder.select(is_in_row, _INT(line), _INT(0))])
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))

    return types.void(matrix, types.intp, types.intp), generate


@intrinsic
def zeros(typing: Any) -> Any:
    return lanes(), lambda context, builder, signature, args: _ZERO


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        return _call(builder, name, _FLOAT, _FLOAT(-0.0), args[0], fastmath=("reassoc",))

    return types.float32(lanes), generate


@intrinsic
def root(typing: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.sqrt.v{LANES}f32", _VECTOR, args[0], fastmath=("fast",))

    return lanes(lanes), generate


@intrinsic
def signed(typing: Any, vector: Any, bits: Any) -> Any:
    """Negate the lanes whose bit is set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flip = builder.bitcast(builder.trunc(args[1], _INT), ir.VectorType(ir.IntType(1), LANES))
        return builder.select(flip, builder.fsub(_ZERO, args[0]), args[0])

    return lanes(lanes, types.int64), generate


@intrinsic
def where_positive(typing: Any, test: Any, chosen: Any) -> Any:
    """``chosen``, lanes or a number, with zeros where ``test`` is 0 or less."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _as_vector(context, builder, args[1], signature.args[1])
        return builder.select(builder.fcmp_ordered("<=", args[0], _ZERO), _ZERO, vector)

    return lanes(lanes, chosen), generate


@intrinsic
def above(typing: Any, vector: Any, bound: Any) -> Any:
    """A bit for each lane that exceeds the bound."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        are_above = builder.fcmp_ordered(">", args[0], _repeat(builder, args[1]))
        return builder.zext(builder.bitcast(are_above, _INT), ir.IntType(64))

    return types.int64(lanes, types.float32), generate


@intrinsic
def set_bits(typing: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


def _define(operators: list[Any], instruction: str) -> None:
    """Let an arithmetic operator join lanes with lanes or with a number."""

    def typer(context: Any) -> Any:
        return lambda left, right: lanes if lanes in (left, right) else None

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = [_as_vector(context, builder, *pair) for pair in zip(args, signature.args, strict=True)]
        return getattr(builder, instruction)(*vectors, flags=_FAST)

    for each in operators:
        type_callable(each)(typer)
        for kinds in ((LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType)):
            lower_builtin(each, *kinds)(generate)


_define([operator.add, operator.iadd], "fadd")
_define([operator.sub], "fsub")
_define([operator.mul], "fmul")
_define([operator.truediv], "fdiv")
