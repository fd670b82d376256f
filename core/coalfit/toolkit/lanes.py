"""Eight floats that a kernel holds and computes with as one, in SIMD registers.

`load` and `store` take a row of exactly `WIDTH` contiguous float64 values. Lanes add and subtract,
and multiply by a float on their right. Uncompiled, they are plain arrays.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8
Lanes = Any

_intrinsic: Callable[[Callable], Callable] = intrinsic
_INLINED: Any = {"forceinline": True, "_nrt": False}
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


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


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    row = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(row.data, _VECTOR.as_pointer())


@_intrinsic
def _load(_: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8)

    return _LANES(row), generate


@_intrinsic
def _store(_: Any, row: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], _address(context, builder, signature, arguments), align=8)

    return types.none(row, lanes), generate


def _compile_as(function: Callable, accepts: Callable[..., bool], body: Callable) -> None:
    def choose(*operands: Any) -> Callable | None:
        return body if accepts(*operands) else None

    overload(function, jit_options=_INLINED, strict=False)(choose)


def _is_row(row: Any, *_: Any) -> bool:
    return isinstance(row, types.Array) and (row.dtype, row.layout) == (types.float64, "C")


def _define_operator(function: Callable, instruction: str, right_type: Any) -> None:
    @_intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            operand = arguments[1]
            if right_type is not _LANES:
                operand = _VECTOR(ir.Undefined)
                for lane in range(WIDTH):
                    operand = builder.insert_element(operand, arguments[1], ir.IntType(32)(lane))
            return getattr(builder, instruction)(arguments[0], operand)

        return _LANES(_LANES, right_type), generate

    _compile_as(function, lambda left, _: left is _LANES, lambda left, right: apply(left, right))


_compile_as(load, _is_row, lambda row: _load(row))
_compile_as(store, _is_row, lambda row, lanes: _store(row, lanes))
_define_operator(operator.add, "fadd", _LANES)
_define_operator(operator.sub, "fsub", _LANES)
_define_operator(operator.mul, "fmul", types.float64)
