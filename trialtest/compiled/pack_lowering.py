"""Teaches Numba the operations of `packs`, as LLVM's vector instructions."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing import templates

from trialtest.compiled import packs

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_DOUBLES, _BITS, _INT32S, _INT64S = (
    ir.VectorType(each, packs.WIDTH) for each in (ir.DoubleType(), ir.IntType(1), _I32, _I64)
)


class VectorType(types.Type):  # type: ignore[misc]
    pass


@extending.register_model(VectorType)
class _Model(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _DOUBLES if kind == _PACK else _BITS)


_PACK, _MASK, _FLOAT, _INDEX = VectorType("Pack"), VectorType("Mask"), types.float64, types.intp
_TABLE, _ROWS = _FLOAT[:, ::1], (_FLOAT[::1], types.int8[::1], types.boolean[::1])
_MIXED = ((_PACK, _PACK), (_PACK, _FLOAT), (_FLOAT, _PACK))


def _define(function: Callable[..., Any], emit: Callable[..., Any], *signatures: Any) -> None:
    template = type("Typing", (templates.ConcreteTemplate,), {"cases": signatures})
    templates.infer_global(function)(template)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = []
        for kind, value in zip(signature.args, values, strict=True):
            if isinstance(kind, types.Array):
                value = context.make_array(kind)(context, builder, value)
            elif kind == _FLOAT and signature.return_type != _FLOAT:
                value = _spread(builder, value)
            arguments.append(value)
        result = emit(builder, *arguments)
        return context.get_dummy_value() if signature.return_type == types.none else result

    for signature in signatures:
        extending.lower_builtin(function, *signature.args)(lower)


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, packs.WIDTH)(None), value, _I32(0))
    return builder.shuffle_vector(first, first, _INT32S(None))


def _intrinsic(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def _compare(sign: str, builder: Any, first: Any, second: Any) -> Any:
    compare = builder.fcmp_unordered if sign == "!=" else builder.fcmp_ordered
    return compare(sign, first, second)


def _first_if(sign: str, builder: Any, first: Any, second: Any) -> Any:
    return builder.select(_compare(sign, builder, first, second), first, second)


def _any_of(builder: Any, mask: Any) -> Any:
    whole = ir.IntType(packs.WIDTH)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, whole), whole(0))


def _root(builder: Any, values: Any) -> Any:
    return _intrinsic(builder, f"llvm.sqrt.v{packs.WIDTH}f64", _DOUBLES, values)


def _two_to(builder: Any, powers: Any) -> Any:
    whole = _INT64S if powers.type == _DOUBLES else _I64
    biased = builder.add(builder.bitcast(powers, whole), whole(1023))
    return builder.bitcast(builder.shl(biased, whole(52)), powers.type)


def _exponent_of(builder: Any, values: Any) -> Any:
    whole = _INT64S if values.type == _DOUBLES else _I64
    biased = builder.lshr(builder.bitcast(values, whole), whole(52))
    # Set into the last digits of 2⁵², the field becomes a number without a conversion.
    shifted = builder.bitcast(builder.or_(biased, whole(0x433 << 52)), values.type)
    return builder.fsub(shifted, values.type(2.0**52 + 1023))


def _address(builder: Any, array: Any, offset: Any) -> Any:
    kind = ir.VectorType(array.data.type.pointee, packs.WIDTH)
    return builder.bitcast(builder.gep(array.data, [offset]), kind.as_pointer())


def _get(builder: Any, table: Any, row: Any) -> Any:
    return builder.load(_address(builder, table, builder.mul(row, _I64(packs.WIDTH))), align=8)


def _put(builder: Any, table: Any, row: Any, values: Any) -> None:
    builder.store(values, _address(builder, table, builder.mul(row, _I64(packs.WIDTH))), align=8)


def _fit(builder: Any, row: Any, column: Any) -> tuple[Any, Any]:
    """Whether a whole pack lies within the row from this column on, and which of its lanes do."""
    length = builder.extract_value(row.shape, 0)
    left = builder.sub(length, column)
    # The first test is needless, but it is the one that `assume` can settle.
    whole = builder.icmp_unsigned("==", builder.and_(length, _I64(packs.WIDTH - 1)), _I64(0))
    fits = builder.or_(whole, builder.icmp_signed(">=", left, _I64(packs.WIDTH)))
    return fits, builder.icmp_signed("<", _INT64S([*range(packs.WIDTH)]), _spread(builder, left))


def _masked(verb: str, kind: Any) -> str:
    return f"llvm.masked.{verb}.v{packs.WIDTH}{kind.element.intrinsic_name}.p0"


def _load(builder: Any, row: Any, column: Any) -> Any:
    place, (fits, lanes) = _address(builder, row, column), _fit(builder, row, column)
    kind = place.type.pointee
    result = cgutils.alloca_once(builder, kind)
    with builder.if_else(fits, likely=True) as (whole, short):
        with whole:
            builder.store(builder.load(place, align=1), result)
        with short:
            name = _masked("load", kind)
            builder.store(
                _intrinsic(builder, name, kind, place, _I32(1), lanes, kind(None)), result
            )
    values = builder.load(result)
    return values if kind == _DOUBLES else builder.sitofp(values, _DOUBLES)


def _store(builder: Any, row: Any, column: Any, values: Any) -> None:
    place, (fits, lanes) = _address(builder, row, column), _fit(builder, row, column)
    kind = place.type.pointee
    if kind == _DOUBLES:
        # Else writing back a `where` of what was read becomes a masked write, which is slow.
        values = _intrinsic(builder, f"llvm.arithmetic.fence.v{packs.WIDTH}f64", kind, values)
    else:
        values = builder.trunc(builder.fptosi(values, _INT32S), kind)
    with builder.if_else(fits, likely=True) as (whole, short):
        with whole:
            builder.store(values, place, align=1)
        with short:
            name = _masked("store", kind)
            _intrinsic(builder, name, ir.VoidType(), values, place, _I32(1), lanes)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _define(_operator, getattr(ir.IRBuilder, _instruction), *(_PACK(*two) for two in _MIXED))
for _name, _sign in {"lt": "<", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), partial(_compare, _sign), *(_MASK(*two) for two in _MIXED))
for _function, _sign in ((packs.larger, ">"), (packs.smaller, "<")):
    _cases = _FLOAT(_FLOAT, _FLOAT), _PACK(_PACK, _PACK), _PACK(_PACK, _FLOAT)
    _define(_function, partial(_first_if, _sign), *_cases)
_define(
    packs.where,
    ir.IRBuilder.select,
    _FLOAT(types.boolean, _FLOAT, _FLOAT),
    *(_PACK(_MASK, *two) for two in (*_MIXED, (_FLOAT, _FLOAT))),
)
_define(operator.and_, ir.IRBuilder.and_, _MASK(_MASK, _MASK))
_define(packs.any_of, _any_of, types.boolean(_MASK))
_define(packs.root, _root, _PACK(_PACK))
_define(packs.two_to, _two_to, _PACK(_PACK), _FLOAT(_FLOAT))
_define(packs.exponent_of, _exponent_of, _PACK(_PACK), _FLOAT(_FLOAT))
_define(packs.assume, ir.IRBuilder.assume, types.none(types.boolean))
_define(packs.repeated, lambda _, values: values, _PACK(_FLOAT))
_define(packs.get, _get, _PACK(_TABLE, _INDEX))
_define(packs.put, _put, types.none(_TABLE, _INDEX, _PACK))
_define(packs.load, _load, *(_PACK(row, _INDEX) for row in _ROWS))
_define(packs.store, _store, *(types.none(row, _INDEX, _PACK) for row in _ROWS))
