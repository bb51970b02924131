"""Sixteen numbers that a compiled kernel holds in vector registers, and works on at once.

Numba vectorises simple loops by itself, but keeps their sums in memory. A product of matrices needs them in registers.
LLVM maps the sixteen onto whatever the processor has: one register of AVX-512, two of AVX2 or four of NEON.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

LANES = 16

VECTOR = ir.VectorType(ir.FloatType(), LANES)
INDICES = ir.VectorType(ir.IntType(32), LANES)
FLOAT_BYTES = 4

type Lanes = Any
"""It exists only inside a kernel."""


class LanesType(types.Type):
    pass


lanes_type = LanesType("Lanes")


@register_model(LanesType)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, VECTOR)


def _in_every_lane(builder: Any, value: Any) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, LANES), None)
    first = builder.insert_element(empty, value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(INDICES, None))


def _address(context: Any, builder: Any, signature: Any, given: Any) -> Any:
    """Of the first two arguments: an array, and an index into all its numbers in a row."""
    data = context.make_array(signature.args[0])(context, builder, given[0]).data
    return builder.gep(data, [given[1]])


@intrinsic
def zeros(_: Any) -> Any:
    return lanes_type(), lambda *_: ir.Constant(VECTOR, None)


@intrinsic
def load_one(_: Any, array: Any, at: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        return _in_every_lane(builder, builder.load(_address(context, builder, signature, given)))

    return lanes_type(array, types.intp), code


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, given), VECTOR.as_pointer())
        return builder.load(address, align=FLOAT_BYTES)

    return lanes_type(array, types.intp), code


@intrinsic
def load_some(_: Any, array: Any, at: Any, count: Any) -> Any:
    """Only the first `count` are read. The rest are zero."""

    def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, given), VECTOR.as_pointer())
        wanted = builder.icmp_signed("<", ir.Constant(INDICES, list(range(LANES))), _in_every_lane(builder, given[2]))
        arguments = [address, ir.IntType(32)(FLOAT_BYTES), wanted, ir.Constant(VECTOR, None)]
        kind = ir.FunctionType(VECTOR, [argument.type for argument in arguments])
        masked_load = cgutils.get_or_insert_function(builder.module, kind, f"llvm.masked.load.v{LANES}f32.p0")
        return builder.call(masked_load, arguments)

    return lanes_type(array, types.intp, types.int32), code


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def code(context: Any, builder: Any, signature: Any, given: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, given), VECTOR.as_pointer())
        builder.store(given[2], address, align=FLOAT_BYTES)

    return types.void(array, types.intp, lanes_type), code


def _define(operation: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def combined(_: Any, left: Any, right: Any) -> Any:
        def code(context: Any, builder: Any, signature: Any, given: Any) -> Any:
            vectors = [value if value.type == VECTOR else _in_every_lane(builder, value) for value in given]
            return getattr(builder, instruction)(*vectors, flags=["fast"])

        return lanes_type(lanes_type if left == lanes_type else types.float32, lanes_type), code

    @overload(operation, strict=False)
    def _(left: Any, right: Any) -> Any:
        return (lambda left, right: combined(left, right)) if right == lanes_type else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
