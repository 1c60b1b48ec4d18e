"""Every function, under every nesting of the transforms, eager or compiled, direct
or routed, against finite differences."""

import itertools

import pytest
import torch
from calculus import (
    backward,
    captured,
    compiled,
    differences,
    draw,
    dual,
    exported,
    grad,
    jacfwd,
    jacrev,
    jvp,
    optimised,
    vmap,
    weigh,
)
from support import reference_cumprod

import gems


def as_complex(x):
    return torch.complex(x[0], x[1])


def scan_in_place(module, x):
    y = x.clone()
    gems.cumprod_(y, 0) if module is gems else y.cumprod_(0)
    return y


def scan_from_the_end(module, x):
    scan = gems.cumprod if module is gems else reference_cumprod
    return scan(x, 1, exclusive=True, reverse=True)


def thin(module, a):
    u, s, v = module.svd(a)
    return weigh(u @ v.mH, (u * u.conj()).real, s)


def leading(module, a):
    u, s, vh = module.linalg.svd(a)
    return weigh(u[:, :1] * s[:1] @ vh[:1])


def last_vector(module, a):
    v = module.linalg.svd(a).Vh[-1]
    return weigh(v[:, None] * v.conj())


def with_zeros(x):
    x[..., 1, 1] = x[..., 0, 2] = x[..., 2, 2] = 0
    return x


def with_values(rows, *values):
    u, _, vh = torch.linalg.svd(draw(rows, len(values)), full_matrices=False)
    return u * torch.tensor(values) @ vh


FUNCTIONS = {
    "cumprod": (lambda m, x: weigh(m.cumprod(x, 0)), with_zeros(draw(4, 3))),
    "cumprod_": (lambda m, x: weigh(scan_in_place(m, x)), draw(4, 2)),
    "complex cumprod": (
        lambda m, x: weigh(scan_from_the_end(m, as_complex(x))),
        with_zeros(draw(2, 3, 4)),
    ),
    "svdvals": (lambda m, a: weigh(m.linalg.svdvals(a)), with_values(3, 3, 2, 1)),
    "tall svd": (thin, with_values(4, 3, 2, 1)),
    "wide complex svd": (lambda m, x: thin(m, as_complex(x)), draw(2, 2, 3)),
    "null vector": (last_vector, with_values(4, 3, 2, 1).T),
    "complex null vector": (lambda m, x: last_vector(m, as_complex(x)), draw(2, 2, 3)),
    "singular square": (last_vector, with_values(3, 2, 1, 0)),
    "rank 1": (leading, torch.ones(5, 3, dtype=torch.float64)),
    "tied tail": (leading, with_values(4, 3, 1, 1, 0)),
}


DERIVATIVES = grad, jvp, jacrev, jacfwd, backward, dual
# The outermost comes first.
EAGER = [
    *((one,) for one in DERIVATIVES),
    *itertools.product((grad, jvp, vmap), repeat=2),
    *itertools.product((jacrev, jacfwd), repeat=2),
    *itertools.product((grad, jvp), repeat=3),
    *((backward, one) for one in (grad, jvp, vmap, backward, dual)),
    *((dual, one) for one in (grad, vmap, backward)),
    (grad, vmap, jvp),
    (jvp, vmap, grad),
    (backward, backward, backward),
]
# PyTorch itself can't export a function that takes a derivative.
TRACED = [
    *((compiled, one) for one in (grad, jvp, dual)),
    (captured, dual),
    (captured, backward),
    (backward, compiled),
    (backward, compiled, vmap),
    *((one, exported) for one in (backward, jvp)),
]
TRACED_FURTHER = [
    *((compiled, *pair) for pair in itertools.product((grad, jvp), repeat=2)),
    (compiled, vmap, grad),
    (dual, compiled),
    (backward, compiled, jvp),
    (grad, jvp, exported),
]


def cases(names, nestings):
    return [
        pytest.param(name, nesting, id="-".join([name, *(t.__name__ for t in nesting)]))
        for name, nesting in itertools.product(names, nestings)
    ]


@pytest.mark.filterwarnings("ignore:There is a performance drop")
@pytest.mark.parametrize(
    ("name", "nesting"),
    cases(FUNCTIONS, EAGER)
    + cases(["cumprod", "cumprod_", "svdvals", "null vector", "rank 1"], TRACED)
    + cases(["cumprod", "tall svd"], TRACED_FURTHER),
)
def test_against_differences(device, home, ran, name, nesting):
    if nesting == (dual, compiled):
        x = torch.ones(1)
        try:
            dual(compiled(lambda x: x.sin(), x), x)(x)
        except torch._dynamo.exc.Unsupported:
            pytest.skip("this PyTorch takes no dual tensor into compiled code")
    check(device, home, ran, name, nesting)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "nesting"),
    cases(["cumprod", "rank 1"], [(backward, optimised), (optimised, jvp)]),
)
def test_under_inductor(home, ran, name, nesting):
    """On the CPU it would spend its time in a C++ compiler."""
    check("cuda", home, ran, name, nesting)


@pytest.mark.gpu
def test_inductor_is_refused_a_tangent_from_outside(home, ran):
    with pytest.raises(RuntimeError, match="can't carry the tangent"):
        check("cuda", home, ran, "svdvals", (dual, optimised))


def check(device, home, ran, name, nesting):
    function, x = FUNCTIONS[name]
    directions = [draw(*x.shape, seed=1 + seed) for seed in range(len(nesting))]
    taken = [v for v, t in zip(directions, nesting, strict=True) if t in DERIVATIVES]
    right = differences(lambda x: function(torch, x), x, taken)
    assert not ran

    with home() as module:

        def nested(x):
            return function(module, x)

        for transform, v in zip(nesting[::-1], directions[::-1], strict=True):
            nested = transform(nested, v.to(device))
        found = nested(x.to(device).contiguous()).item()
    assert ran
    allowed = 1e-4 if len(taken) == 3 else 1e-6
    assert found == pytest.approx(right, rel=allowed, abs=allowed)
