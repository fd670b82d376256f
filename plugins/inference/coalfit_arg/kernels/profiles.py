"""Arithmetic along profiles: float32 lanes that hold a value for each point of the time grid.

Each function is written twice: in numpy, which defines it, and as the SIMD instructions that
kernels use.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from coalfit.toolkit.lanes import Lanes, compile_as, is_lanes

MOST_EXPONENT = 60.0

_intrinsic: Callable[[Callable], Callable] = intrinsic
_FUSED = ("contract",)


def total(values: Lanes) -> float:
    return float(values.sum())


def at(values: Lanes, point: int) -> float:
    return float(values[point])


def previous(values: Lanes) -> Lanes:
    """At each point, the value of the one below."""
    return np.r_[np.float32(0), values[:-1]]


def following(values: Lanes) -> Lanes:
    return np.r_[values[1:], np.float32(0)]


def sum_up(values: Lanes) -> Lanes:
    """At each point, the sum of it and all below."""
    return np.cumsum(values)


def sum_down(values: Lanes) -> Lanes:
    return np.cumsum(values[::-1])[::-1]


def carry_up(values: Lanes, decay: Lanes) -> Lanes:
    """y[k] = values[k] + decay[k] · y[k − 1]."""
    result = values.copy()
    for point in range(1, len(values)):
        result[point] += decay[point] * result[point - 1]
    return result


def carry_down(values: Lanes, decay: Lanes) -> Lanes:
    """y[k] = values[k] + decay[k + 1] · y[k + 1]."""
    return carry_up(values[::-1], following(decay)[::-1])[::-1]


def survival(exponents: Lanes) -> Lanes:
    """exp(−x), with x kept within `MOST_EXPONENT` of 0."""
    return np.exp(-np.clip(exponents, -MOST_EXPONENT, MOST_EXPONENT))


def _shifted(builder: Any, values: Any, by: int) -> Any:
    """Each lane takes the value of that `by` below it, or 0."""
    count = values.type.count
    sources = [lane - by if 0 <= lane - by < count else count for lane in range(count)]
    indices = ir.VectorType(ir.IntType(32), count)(sources)
    return builder.shuffle_vector(values, values.type(None), indices)


def _scan(builder: Any, values: Any, direction: int, decay: Any = None) -> Any:
    """In steps that double their reach."""
    for doubling in range((values.type.count - 1).bit_length()):
        by = direction << doubling
        carried = _shifted(builder, values, by)
        if decay is not None:
            carried = builder.fmul(carried, decay, flags=_FUSED)
            decay = builder.fmul(decay, _shifted(builder, decay, by))
        values = builder.fadd(values, carried, flags=_FUSED)
    return values


def _total(builder: Any, values: Any) -> Any:
    single = values.type.element
    name = f"llvm.vector.reduce.fadd.v{values.type.count}f32"
    signature = ir.FunctionType(single, [single, values.type])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, [single(-0.0), values], fastmath=("reassoc",))


def _survival(builder: Any, x: Any) -> Any:
    """2^i · exp(f), where i is the whole number nearest to −x / ln 2, and f is what it leaves."""
    floats, integers = x.type, ir.VectorType(ir.IntType(32), x.type.count)
    for comparison, limit in ((">", MOST_EXPONENT), ("<", -MOST_EXPONENT)):
        x = builder.select(builder.fcmp_ordered(comparison, x, floats(limit)), floats(limit), x)
    rounder = floats(1.5 * 2**23)  # Adding it leaves the nearest integer in the low bits.
    shifted = builder.fsub(
        rounder, builder.fmul(x, floats(1 / math.log(2)), flags=_FUSED), flags=_FUSED
    )
    whole = builder.fsub(shifted, rounder)
    rest = builder.fsub(builder.fmul(whole, floats(-math.log(2)), flags=_FUSED), x, flags=_FUSED)
    series = floats(1 / math.factorial(5))
    for power in reversed(range(5)):
        series = builder.fmul(series, rest, flags=_FUSED)
        series = builder.fadd(series, floats(1 / math.factorial(power)), flags=_FUSED)
    exponent = builder.shl(builder.bitcast(shifted, integers), integers(23))
    return builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), floats)


def _define(function: Callable, emit: Callable, result: Any = None) -> None:
    """Compile a function of one or two operands as `emit`. It gives lanes unless `result` says."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *arguments)

    if function.__code__.co_argcount == 1:
        unary = _intrinsic(lambda _, values: ((result or values)(values), generate))
        compile_as(function, is_lanes, lambda values: unary(values))
    else:
        binary = _intrinsic(lambda _, values, other: ((result or values)(values, other), generate))
        compile_as(function, is_lanes, lambda values, other: binary(values, other))


_define(total, _total, types.float32)
_define(at, lambda builder, values, point: builder.extract_element(values, point), types.float32)
_define(previous, lambda builder, values: _shifted(builder, values, 1))
_define(following, lambda builder, values: _shifted(builder, values, -1))
_define(sum_up, lambda builder, values: _scan(builder, values, 1))
_define(sum_down, lambda builder, values: _scan(builder, values, -1))
_define(carry_up, lambda builder, values, decay: _scan(builder, values, 1, decay))
_define(
    carry_down,
    lambda builder, values, decay: _scan(builder, values, -1, _shifted(builder, decay, -1)),
)
_define(survival, _survival)
compile_as(operator.iadd, is_lanes, lambda left, right: left + right)
compile_as(operator.isub, is_lanes, lambda left, right: left - right)
compile_as(operator.imul, is_lanes, lambda left, right: left * right)
