"""Transforms that compose, and finite differences to hold them to.

Each transform takes a scalar function and a direction. A derivative gives the one
along that direction, so any sequence of them gives a mixed directional derivative.
"""

import itertools
import math

import torch
from torch import func
from torch.autograd import forward_ad


def weigh(*results):
    """A loss that is linear in nothing, and has no two terms alike."""
    loss = 0
    for y in results:
        y = y.real + y.imag / 2 if y.is_complex() else y
        steps = torch.arange(y.numel(), dtype=y.dtype, device=y.device)
        loss = loss + (y.flatten() + steps).sin().sum()
    return loss


def draw(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randn(shape, dtype=torch.float64, generator=generator)


def differences(f, x, directions):
    """Central differences, extrapolated from two steps."""

    def at(step):
        value = 0
        for signs in itertools.product((1, -1), repeat=len(directions)):
            move = sum(sign * v for sign, v in zip(signs, directions, strict=True))
            value += math.prod(signs) * f(x + step * move).item()
        return value / (2 * step) ** len(directions)

    return (4 * at(1e-3) - at(2e-3)) / 3


def grad(f, v):
    return lambda x: (func.grad(f)(x) * v).sum()


def jvp(f, v):
    return lambda x: func.jvp(f, (x,), (v,))[1]


def jacrev(f, v):
    return lambda x: (func.jacrev(f)(x) * v).sum()


def jacfwd(f, v):
    def along(x):
        return func.jacfwd(lambda t: f(x + t[0] * v + t[1] * v))(x.new_zeros(2)).mean()

    return along


def vmap(f, v):
    return lambda x: torch.vmap(f, in_dims=-1)(torch.stack((x, x), -1)).mean()


def backward(f, v):
    def along(x):
        is_inner = x.requires_grad
        x = x if is_inner else x.clone().requires_grad_()
        return (torch.autograd.grad(f(x), x, create_graph=is_inner)[0] * v).sum()

    return along


def dual(f, v):
    def along(x):
        with forward_ad.dual_level():
            return forward_ad.unpack_dual(f(forward_ad.make_dual(x, v))).tangent

    return along


def compiled(f, v):
    torch.compiler.reset()
    return torch.compile(f, fullgraph=True, backend="aot_eager")


def optimised(f, v):
    torch.compiler.reset()
    return torch.compile(f, fullgraph=True, backend="inductor")


def captured(f, v):
    """The graph runs as it was captured, with its transforms still in it."""
    torch.compiler.reset()
    return torch.compile(f, backend="eager")


def exported(f, v):
    class Model(torch.nn.Module):
        def forward(self, x):
            return f(x)

    return torch.export.export(Model(), (torch.ones_like(v),)).module()


def push(f, tangent):
    """This and `pull` take and give functions of any result."""
    return lambda x: func.jvp(f, (x,), (tangent,))[1]


def pull(f, cotangent):
    return lambda x: func.vjp(f, x)[1](cotangent)[0]


def check_nesting(nesting, ours, reference, x, device):
    """Holds `ours` under these transforms, outermost first, to finite differences."""
    directions = [draw(*x.shape, seed=1 + seed) / 2 for seed in range(len(nesting))]
    taken = [
        v
        for v, one in zip(directions, nesting, strict=True)
        if one in (grad, jvp, backward, dual)
    ]
    right = differences(reference, x, taken)
    for transform, v in zip(nesting[::-1], directions[::-1], strict=True):
        ours = transform(ours, v.to(device))
    allowed = 1e-4 if len(taken) == 3 else 1e-6
    found = ours(x.to(device)).item()
    assert abs(found - right) <= allowed * max(abs(right), 1), (found, right)


def spell(nesting):
    return "-".join(one.__name__ for one in nesting)
