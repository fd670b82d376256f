"""A row of floats that a kernel holds and computes with as one, in SIMD registers.

`load` and `store` take a contiguous row of exactly `WIDTH` float64 or `SINGLE_WIDTH` float32
values, or a record's field of any width. Lanes add, subtract, multiply and divide, with lanes or a
float on their right. Uncompiled, they are plain arrays.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH, SINGLE_WIDTH = 8, 16
Lanes = Any

_intrinsic: Callable[[Callable], Callable] = intrinsic
_INLINED: Any = {"forceinline": True, "_nrt": False}
_WIDTHS = {types.float64: WIDTH, types.float32: SINGLE_WIDTH}


class _LanesType(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        super().__init__(f"Lanes({dtype}, {count})")
        self.dtype, self.count = dtype, count


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Any) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def padded(values: np.ndarray) -> np.ndarray:
    """A copy whose last axis is cut into chunks of `WIDTH`, and filled up with zeros."""
    *leading, count = values.shape
    chunks = -(-count // WIDTH)
    result = np.zeros((*leading, chunks * WIDTH))
    result[..., :count] = values
    return result.reshape(*leading, chunks, WIDTH)


def load(row: np.ndarray) -> Lanes:
    return row.copy()


def store(row: np.ndarray, lanes: Lanes) -> None:
    row[:] = lanes


def singles(value: float) -> Lanes:
    """float32 lanes that all hold this value."""
    return np.full(SINGLE_WIDTH, value, np.float32)


def where(flags: Lanes, if_set: Lanes, otherwise: Lanes) -> Lanes:
    """In each lane, one or the other, by whether `flags` is above 0."""
    return np.where(flags > 0, if_set, otherwise)


def _lanes_of(row: Any) -> _LanesType:
    field = isinstance(row, types.NestedArray)
    return _LanesType(row.dtype, row.shape[0] if field else _WIDTHS[row.dtype])


def _address(context: Any, builder: Any, row_type: Any, row: Any) -> Any:
    data = context.make_array(row_type)(context, builder, row).data
    return builder.bitcast(data, context.get_value_type(_lanes_of(row_type)).as_pointer())


def _spread(context: Any, builder: Any, value: Any, value_type: Any, like: Any) -> Any:
    element = context.cast(builder, value, value_type, like.dtype)
    first = builder.insert_element(
        context.get_value_type(like)(ir.Undefined), element, ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), like.count)(None))


@_intrinsic
def _load(_: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, row, arguments[0]), align=4)

    return _lanes_of(row)(row), generate


@_intrinsic
def _store(_: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], _address(context, builder, row, arguments[0]), align=4)

    return types.none(row, _lanes_of(row)), generate


@_intrinsic
def _singles(_: Any, value: Any) -> Any:
    lanes = _LanesType(types.float32, SINGLE_WIDTH)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(context, builder, arguments[0], value, lanes)

    return lanes(value), generate


@_intrinsic
def _where(_: Any, flags: Any, if_set: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_set = builder.fcmp_ordered(">", arguments[0], arguments[0].type(None))
        return builder.select(is_set, *arguments[1:])

    return flags(flags, flags, flags), generate


def compile_as(function: Callable, accepts: Callable[..., bool], body: Callable) -> None:
    """Let kernels call `function`, as `body`, on the types that it `accepts`."""

    def choose(*operands: Any) -> Callable | None:
        return body if accepts(*operands) else None

    overload(function, jit_options=_INLINED, strict=False)(choose)


def _is_row(row: Any, *_: Any) -> bool:
    return isinstance(row, types.Array) and row.dtype in _WIDTHS and row.layout == "C"


def is_lanes(first: Any, *_: Any) -> bool:
    return isinstance(first, _LanesType)


def _define_operator(function: Callable, instruction: str) -> None:
    @_intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operand = arguments[1]
            if right != left:
                operand = _spread(context, builder, operand, right, left)
            # Doubles feed seeded simulations, whose results must not depend on the processor.
            fused = ("contract",) if left.dtype == types.float32 else ()
            return getattr(builder, instruction)(arguments[0], operand, flags=fused)

        return left(left, right), generate

    compile_as(function, is_lanes, lambda left, right: apply(left, right))


compile_as(load, _is_row, lambda row: _load(row))
compile_as(store, _is_row, lambda row, lanes: _store(row, lanes))
compile_as(singles, lambda _: True, lambda value: _singles(value))
compile_as(where, is_lanes, lambda flags, if_set, otherwise: _where(flags, if_set, otherwise))
_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
