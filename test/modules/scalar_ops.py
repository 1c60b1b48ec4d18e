"""Every scalar op that gems compiles, beside what NumPy makes of it.

As a program, writes to the file that it is given a function for each group.
"""

import math
import operator
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

TYPES = {"i1": "?", "i8": "i1", "i32": "i4", "i64": "i8"}
TYPES |= {"f16": "f2", "f32": "f4", "f64": "f8"}
TYPES |= {"complex<f32>": "c8", "complex<f64>": "c16"}


@dataclass
class Op:
    """`text` makes a `result` of %a and %b, which are of the type !t."""

    text: str
    result: str
    exact: Callable
    # Where MLIR defines the result.
    defined: Callable = lambda a, b: True
    # The error allowed, in eps. With none, zeros must have the right sign too.
    units: int = 0


def unsigned(x):
    return x.view(f"u{x.itemsize}")


def on_unsigned(function):
    return lambda a, b: function(unsigned(a), unsigned(b))


def on_integers(function):
    """Python's integers, which neither overflow nor round."""
    return lambda a, b: function(a.astype(object), np.where(b, b, 1).astype(object))


def integer_ops(t):
    bits = 8 * np.dtype(TYPES[t]).itemsize
    least = -(1 << bits - 1)

    def divides(a, b):
        return (b != 0) & ((a != least) | (b != -1))

    def shifts(a, b):
        return unsigned(b) < bits

    ceiling = on_integers(lambda a, b: -(-a // b))
    toward_zero = on_integers(lambda a, b: np.sign(a * b) * (abs(a) // abs(b)))
    for name, *rest in [
        ("addi", np.add),
        ("subi", np.subtract),
        ("muli", np.multiply),
        ("andi", np.bitwise_and),
        ("ori", np.bitwise_or),
        ("xori", np.bitwise_xor),
        ("maxsi", np.maximum),
        ("minsi", np.minimum),
        ("maxui", on_unsigned(np.maximum)),
        ("minui", on_unsigned(np.minimum)),
        ("divsi", toward_zero, divides),
        ("floordivsi", np.floor_divide, divides),
        ("ceildivsi", ceiling, divides),
        ("remsi", np.fmod, divides),
        ("divui", on_unsigned(np.floor_divide), lambda a, b: b != 0),
        ("remui", on_unsigned(np.remainder), lambda a, b: b != 0),
        (
            "ceildivui",
            on_unsigned(lambda a, b: a // b + (a % b != 0)),
            lambda a, b: b != 0,
        ),
        ("shli", np.left_shift, shifts),
        ("shrsi", np.right_shift, shifts),
        ("shrui", on_unsigned(np.right_shift), shifts),
    ]:
        yield Op(f"arith.{name} %a, %b : !t", t, *rest)
    yield Op("math.absi %a : !t", t, lambda a, b: np.abs(a))
    for name in "eq", "ne":
        yield Op(f"arith.cmpi {name}, %a, %b : !t", "i1", getattr(operator, name))
    for name in "lt", "le", "gt", "ge":
        compare = getattr(operator, name)
        yield Op(f"arith.cmpi s{name}, %a, %b : !t", "i1", compare)
        yield Op(f"arith.cmpi u{name}, %a, %b : !t", "i1", on_unsigned(compare))
    yield cast("trunci", "i1", lambda a: a & 1)
    if bits < 64:
        yield cast("extsi", "i64", lambda a: a)
        yield cast("extui", "i64", unsigned)
    if bits > 8:
        yield cast("trunci", "i8", lambda a: a)
        yield cast("bitcast", f"f{bits}", lambda a: a.view(TYPES[f"f{bits}"]))
    for real in "f16", "f32", "f64":
        yield cast("sitofp", real, lambda a: a)
        yield cast("uitofp", real, unsigned)
    yield to_bfloat16("sitofp", lambda a: a)
    yield to_bfloat16("uitofp", unsigned)
    for name, exact in ("index_cast", lambda a: a), ("index_castui", unsigned):
        text = f"arith.{name} %a : !t to index\narith.index_cast %_ : index to i64"
        yield Op(text, "i64", lambda a, b, exact=exact: exact(a))


def cast(name, result, exact, *rest):
    return Op(f"arith.{name} %a : !t to {result}", result, lambda a, b: exact(a), *rest)


def to_bfloat16(name, value):
    """And on to f64, since NumPy has no such type."""

    def exact(a, b):
        x = value(a).astype(np.longdouble)
        unit = np.ldexp(np.longdouble(1), np.maximum(np.frexp(x)[1], -125) - 8)
        rounded = np.rint(x / unit) * unit
        return np.where(abs(rounded) >= 2.0**128, x * np.inf, rounded)

    text = f"arith.{name} %a : !t to bf16\narith.extf %_ : bf16 to f64"
    return Op(text, "f64", exact)


def bool_ops():
    for name, exact in [
        ("addi", np.logical_xor),
        ("subi", np.logical_xor),
        ("muli", np.logical_and),
        ("andi", np.logical_and),
        ("ori", np.logical_or),
        ("xori", np.logical_xor),
        ("maxui", np.logical_or),
        ("minui", np.logical_and),
        # As a signed number, true is -1.
        ("maxsi", np.logical_and),
        ("minsi", np.logical_or),
        ("cmpi slt,", np.greater),
        ("cmpi ult,", np.less),
    ]:
        yield Op(f"arith.{name} %a, %b : !t", "i1", exact)
    yield Op("arith.divui %a, %b : !t", "i1", lambda a, b: a, lambda a, b: b)
    for signed, plain, result in ("extsi", "extui", "i32"), ("sitofp", "uitofp", "f16"):
        yield cast(signed, result, lambda a: -a.astype(int))
        yield cast(plain, result, lambda a: a)


def extreme(function, zero):
    """With the sign that IEEE 754 gives where both are zeros."""
    return lambda a, b: np.where((a == 0) & (b == 0), zero(a, b), function(a, b))


def wide(function):
    return lambda a, b: function(a.astype(np.longdouble), b.astype(np.longdouble))


def float_ops(t):
    def is_not_two_zeros(a, b):
        return (a != 0) | (b != 0)

    for name, *rest in [
        ("arith.addf", np.add),
        ("arith.subf", np.subtract),
        ("arith.mulf", np.multiply),
        ("arith.divf", np.divide),
        ("arith.maximumf", extreme(np.maximum, lambda a, b: a + b)),
        ("arith.minimumf", extreme(np.minimum, lambda a, b: -(-a - b))),
        ("arith.maxnumf", np.fmax, is_not_two_zeros),
        ("arith.minnumf", np.fmin, is_not_two_zeros),
        ("math.copysign", np.copysign),
    ]:
        yield Op(f"{name} %a, %b : !t", t, *rest)
    yield Op("math.fma %a, %b, %a : !t", t, wide(lambda a, b: a * b + a), units=1)
    for name, exact in [
        ("arith.negf", np.negative),
        ("math.absf", np.abs),
        ("math.ceil", np.ceil),
        ("math.floor", np.floor),
        ("math.roundeven", np.rint),
        ("math.trunc", np.trunc),
        ("math.sqrt", np.sqrt),
    ]:
        yield Op(f"{name} %a : !t", t, lambda a, b, exact=exact: exact(a))
    near = {"rsqrt": lambda a: 1 / np.sqrt(a)}
    near["erf"] = np.vectorize(math.erf, otypes=[float])
    for name in "exp", "exp2", "expm1", "log", "log1p", "log2", "tanh":
        near[name] = getattr(np, name)
    for name, exact in ("sin", np.sin), ("cos", np.cos):
        near[name] = lambda a, f=exact: f(np.where(abs(a) > 2**40, np.nan, a))
    for name, exact in near.items():
        yield Op(f"math.{name} %a : !t", t, wide(lambda a, b, f=exact: f(a)), units=4)
    for name, exact in ("atan2", np.arctan2), ("powf", np.power):
        yield Op(f"math.{name} %a, %b : !t", t, wide(exact), units=4)

    def is_unordered(a, b):
        return np.isnan(a) | np.isnan(b)

    yield Op("arith.cmpf uno, %a, %b : !t", "i1", is_unordered)
    yield Op("arith.cmpf ord, %a, %b : !t", "i1", lambda a, b: ~is_unordered(a, b))
    for name in "eq", "ne", "lt", "le", "gt", "ge":
        for kind in "ou":

            def compare(a, b, name=name, kind=kind):
                ordered = getattr(operator, name)(a, b)
                return np.where(is_unordered(a, b), kind == "u", ordered)

            yield Op(f"arith.cmpf {kind}{name}, %a, %b : !t", "i1", compare)
    text = "arith.cmpf olt, %a, %b : !t\narith.select %_, %a, %b : !t"
    yield Op(text, t, lambda a, b: np.where(a < b, a, b))
    for other in "f16", "f32", "f64":
        if other != t:
            yield cast("extf" if other > t else "truncf", other, lambda a: a)
    if t != "f16":
        yield to_bfloat16("truncf", lambda a: a)
    for result, top in ("i8", 2.0**7), ("i64", 2.0**63):
        fits = wide(lambda a, b, top=top: abs(a) < top)
        fits_unsigned = wide(lambda a, b, top=top: (a > -1) & (a < top))
        yield cast("fptosi", result, np.trunc, fits)
        yield cast("fptoui", result, np.trunc, fits_unsigned)


def complex_ops(t):
    real = t[len("complex<") : -1]

    def widened(function):
        return lambda a, b: function(a.astype(np.clongdouble), b)

    for name, result, *rest in [
        ("add", t, np.add),
        ("sub", t, np.subtract),
        ("eq", "i1", np.equal),
        ("neq", "i1", np.not_equal),
    ]:
        yield Op(f"complex.{name} %a, %b : !t", result, *rest)
    yield Op("complex.mul %a, %b : !t", t, widened(np.multiply), units=2)
    yield Op("complex.div %a, %b : !t", t, widened(np.divide), lambda a, b: b != 0, 4)
    yield Op("complex.abs %a : !t", real, widened(lambda a, b: abs(a)), units=2)
    yield Op("complex.neg %a : !t", t, lambda a, b: -a)
    yield Op("complex.conj %a : !t", t, lambda a, b: a.conj())
    yield Op("complex.re %a : !t", real, lambda a, b: a.real)
    yield Op("complex.im %a : !t", real, lambda a, b: a.imag)
    text = "complex.im %b : !t\ncomplex.create %_, %_ : !t"
    yield Op(text, t, lambda a, b: b.imag.repeat(2).view(b.dtype))
    text = f"complex.constant [-2.0 : {real}, 0.0 : {real}] : !t"
    yield Op(text, t, lambda a, b: np.full_like(a, -2))


def ops_of(t):
    if t == "i1":
        return bool_ops()
    return {"i": integer_ops, "f": float_ops, "c": complex_ops}[t[0]](t)


def groups():
    """Each function's name, type and ops. It takes at most 32 parameters."""
    for t, dtype in TYPES.items():
        ops = list(ops_of(t))
        for first in range(0, len(ops), 30):
            yield f"{np.dtype(dtype).name}_{first}", t, ops[first : first + 30]


def function(name, t, ops):
    tensors = ", ".join(f"tensor<?x{op.result}>" for op in ops)
    scalars = ", ".join(op.result for op in ops)

    def each(pattern, separator=", "):
        return separator.join(pattern.format(*item) for item in enumerate(ops))

    body = []
    for number, op in enumerate(ops):
        *first, last = op.text.replace("%_", f"%first{number}").split("\n")
        body += [f"%first{number} = {text}" for text in first]
        body.append(f"%s{number} = {last}")
    maps = ", ".join(["affine_map<(i) -> (i)>"] * (2 + len(ops)))
    lines = [
        f"func.func @{name}(%x: tensor<?x!t>, %y: tensor<?x!t>) -> ({tensors}) {{",
        "%zero = arith.constant 0 : index",
        "%n = tensor.dim %x, %zero : tensor<?x!t>",
        each("%e{0} = tensor.empty(%n) : tensor<?x{1.result}>", "\n"),
        f"%r:{len(ops)} = linalg.generic",
        f'{{indexing_maps = [{maps}], iterator_types = ["parallel"]}}',
        "ins(%x, %y : tensor<?x!t>, tensor<?x!t>)",
        f"outs({each('%e{0}')} : {tensors}) {{",
        f"^bb0(%a: !t, %b: !t, {each('%o{0}: {1.result}')}):",
        *body,
        f"linalg.yield {each('%s{0}')} : {scalars}",
        f"}} -> ({tensors})",
        f"return {each('%r#{0}')} : {tensors}",
        "}\n",
    ]
    return "\n".join(lines).replace("!t", t)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text("".join(function(*group) for group in groups()))
