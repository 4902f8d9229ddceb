"""SIMD values for numba kernels: a fixed number of floats that are worked on together.

numba will not vectorise a sum without permission to reorder it, and then the result depends on
the processor. With explicit lanes the order is ours, and LLVM maps them to the registers it has.
"""

import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numba.extending
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, overload, register_model

# Rows searched at once: as many as keep the running sums of four centroids in registers.
TILE = 32 if llvmlite.binding.get_host_cpu_features().get("avx512f") else 16
# Columns summed at once. This sets the order of additions, so it is the same everywhere.
STRIDE = 8

_INDEX = ir.IntType(32)
intrinsic: Callable[[Callable[..., Any]], Any] = numba.extending.intrinsic


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


_TILE, _STRIDE = Lanes(types.float32, TILE), Lanes(types.float64, STRIDE)


def _address(context: Any, builder: Any, array: Any, value: Any, at: Any, count: int) -> Any:
    first = builder.gep(context.make_array(array)(context, builder, value).data, [at])
    vector = ir.VectorType(context.get_data_type(array.dtype), count)
    return builder.bitcast(first, vector.as_pointer())


def _loader(lanes: Lanes) -> Any:
    @intrinsic
    def load(_: Any, array: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            address = _address(context, builder, array, args[0], args[1], lanes.count)
            loaded = builder.load(address, align=4)
            if array.dtype == lanes.dtype:
                return loaded
            return builder.fpext(loaded, context.get_value_type(lanes))

        return lanes(array, types.intp), emit

    return load


def _filler(lanes: Lanes) -> Any:
    @intrinsic
    def fill(_: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            empty = ir.Constant(context.get_value_type(lanes), None)
            first = builder.insert_element(empty, args[0], _INDEX(0))
            zeros = ir.Constant(ir.VectorType(_INDEX, lanes.count), None)
            return builder.shuffle_vector(first, empty, zeros)

        return lanes(lanes.dtype), emit

    return fill


# load(array, at) reads from a C-contiguous array at a flat offset; fill(value) repeats a number.
load_tile, fill_tile = _loader(_TILE), _filler(_TILE)
load_stride, fill_stride = _loader(_STRIDE), _filler(_STRIDE)


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """Write lanes to a C-contiguous array of their own type, at a flat offset."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = _address(context, builder, array, args[0], args[1], lanes.count)
        builder.store(args[2], address, align=4)

    return types.void(array, types.intp, lanes), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded once, for lanes or single floats."""
    name = f"v{a.count}f{a.dtype.bitwidth}" if isinstance(a, Lanes) else f"f{a.bitwidth}"

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        kind = context.get_value_type(a)
        shape = ir.FunctionType(kind, [kind] * 3)
        function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.fma.{name}")
        return builder.call(function, args)

    return a(a, a, a), emit


@intrinsic
def if_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """In each lane, `then` if a < b, else `otherwise`."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", args[0], args[1]), args[2], args[3])

    return a(a, a, a, a), emit


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes, adding the upper half to the lower until one is left."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        value, half = args[0], lanes.count // 2
        while half:
            lower, upper = (
                ir.Constant(ir.VectorType(_INDEX, half), list(range(start, start + half)))
                for start in (0, half)
            )
            shuffle = builder.shuffle_vector
            value = builder.fadd(shuffle(value, value, lower), shuffle(value, value, upper))
            half //= 2
        return builder.extract_element(value, _INDEX(0))

    return lanes.dtype(lanes), emit


def _define(python_operator: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return a(a, a), lambda _, builder, __, args: getattr(builder, instruction)(*args)

    @overload(python_operator, jit_options={"forceinline": True})
    def select(a, b):  # type: ignore[no-untyped-def]  # numba wants the lambda's exact signature
        return (lambda a, b: apply(a, b)) if isinstance(a, Lanes) and a == b else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
