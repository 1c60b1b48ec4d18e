"""JAX arrays under its transforms. PyTorch's derivatives of gems are the reference."""

import functools
import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support import check_svd

import gems

jax = pytest.importorskip("jax")
jnp, P = jax.numpy, jax.sharding.PartitionSpec
thin = functools.partial(gems.linalg.svd, full_matrices=False)


@pytest.fixture(autouse=True)
def on_device(device):
    with jax.default_device(jax.devices(device)[0]), jax.enable_x64():
        yield


def draw(*shape, dtype="float64", seed=0):
    real, imaginary = np.random.default_rng(seed).standard_normal((2, *shape))
    return jnp.asarray(real + 1j * imaginary if "complex" in dtype else real, dtype)


def to_torch(array):
    return torch.from_dlpack(array).clone()


def calls_in(function, *arguments):
    return jax.jit(function).lower(*arguments).as_text().count("custom_call @gems")


def check_gradients(function, *arrays, rtol=1e-9):
    """`function` takes either kind of array, and its loss is any real one."""

    def loss(*arrays):
        return (abs(function(*arrays) - 0.25) ** 2).sum()

    found = jax.jit(jax.grad(loss, range(len(arrays))))(*arrays)
    tensors = [to_torch(one).requires_grad_() for one in arrays]
    for one, exact in zip(
        found, torch.autograd.grad(loss(*tensors), tensors), strict=True
    ):
        scale = exact.abs().max().item()
        np.testing.assert_allclose(
            one.conj(), exact.cpu().resolve_conj(), atol=rtol * scale
        )


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_every_job_under_jit(dtype):
    # The second needs a workspace.
    for a in draw(2, 3, 5, 4, dtype=dtype), draw(300, 6, dtype=dtype), draw(2, 0, 3):
        for full in False, True:
            u, s, vh, info = jax.jit(gems.linalg.svd_ex, static_argnums=1)(a, full)
            assert u.shape[-1] == (a.shape[-2] if full else s.shape[-1])
            check_svd(*map(to_torch, (a, u, s, vh)))
            assert not info.any()
    a = draw(3, 4, dtype=dtype)
    u, s, v = jax.jit(gems.svd)(a)
    check_svd(*map(to_torch, (a, u, s, v.mT.conj())))
    u, values, v = jax.jit(lambda a: gems.svd(a, compute_uv=False))(a)
    assert u.shape == (3, 3) and v.shape == (4, 4) and not v.any()
    np.testing.assert_allclose(values, s, rtol=1e-5)


def test_vmap_makes_one_call():
    a, x = draw(4, 3, 2, 5), draw(6, 3, 2)
    offsets = jnp.array([0, 2, 2, 6])
    twice = jax.vmap(jax.vmap(gems.linalg.svdvals, 1), 2)
    assert calls_in(twice, a) == 1
    np.testing.assert_array_equal(
        twice(a), gems.linalg.svdvals(a.transpose(2, 1, 0, 3))
    )
    for scan in (
        lambda x: gems.cumprod(x, 0, reverse=True),
        lambda x: gems.cumprod(x, 0, offsets=offsets),
        lambda x: gems.linear_recurrence(x[:, :1], x, 0, initial=jnp.ones(())),
    ):
        mapped = jax.vmap(scan, 1)
        assert calls_in(mapped, x) == 1
        np.testing.assert_allclose(mapped(x), [scan(x[:, i]) for i in range(3)])
    each = jax.vmap(lambda o: gems.cumprod(jnp.full(3, 2.0), 0, offsets=o))
    assert each(jnp.array([[0, 1, 3], [0, 3, 3]])).tolist() == [[2, 2, 4], [2, 4, 8]]


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_gradients_of_the_scans(dtype):
    x, b = (
        draw(3, 7, 2, dtype=dtype).at[1, 2].set(0),
        draw(3, 7, 2, dtype=dtype, seed=1),
    )
    for flag in False, True:
        check_gradients(lambda x, f=flag: gems.cumprod(x, 1, exclusive=f, reverse=f), x)

    def segments(x):
        offsets = jnp.array([0, 3, 3, 7])
        offsets = to_torch(offsets) if torch.is_tensor(x) else offsets
        return gems.cumprod(x, 1, offsets=offsets, exclusive=True)

    def recurrence(a, b, initial=None):
        return gems.linear_recurrence(a, b, 1, initial=initial, reverse=True)

    check_gradients(segments, x)
    check_gradients(recurrence, x, b)
    check_gradients(recurrence, x[0, :, :1], b, x[0, 0])


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [
        *itertools.product([(2, 5, 3), (3, 5), (4, 4)], ["float64", "complex128"]),
        ((6, 3), "float32"),
    ],
)
def test_gradients_of_the_svd(shape, dtype):
    def uses_all(a):
        u, s, vh = gems.linalg.svd(a)
        k = s.shape[-1]
        return (u[..., :k] * s[..., None, :] ** 2) @ vh[..., :k, :] + abs(u[..., :1])

    rtol = 1e-4 if dtype == "float32" else 1e-9
    check_gradients(uses_all, draw(*shape, dtype=dtype), rtol=rtol)
    check_gradients(gems.linalg.svdvals, draw(*shape, dtype=dtype), rtol=rtol)


def test_a_gradient_is_right_or_nan_or_an_error():
    tied = jnp.diag(jnp.array([3.0, 1, 1]))

    def column(a, index):
        return thin(a).U[0, index] * thin(a).Vh[index, 1]

    for scale in 1, 1e-200, 1e200:
        exact = np.array([[0, 3, 0], [1, 0, 0], [0, 0, 0]]) / 8
        np.testing.assert_allclose(jax.grad(column)(tied * scale, 0) * scale, exact)
    both = jax.vmap(jax.grad(lambda a: column(a, 1)))(jnp.stack((tied, draw(3, 3))))
    assert jnp.isnan(both[0]).all() and jnp.isfinite(both[1]).all()
    nuclear = jax.grad(lambda a: gems.linalg.svdvals(a).sum())
    np.testing.assert_allclose(nuclear(tied), np.eye(3))
    assert nuclear(tied.astype("bfloat16")).dtype == "bfloat16"

    def rebuilt(a):
        u, s, vh = thin(a)
        return ((u * s) @ vh).sum()

    for loss, a in (
        (rebuilt, jnp.zeros((2, 2))),
        (rebuilt, jnp.eye(3, 2).at[1, 1].set(0)),
        (lambda a: gems.linalg.svd(a).U[0, -1], draw(5, 2)),
        (lambda a: thin(a).U[0, 0].real + thin(a).U[0, 0].imag, draw(3, 3) * (1 + 2j)),
    ):
        assert jnp.isnan(jax.grad(loss)(a)).all()
    with pytest.raises(NotImplementedError, match="float32 first"):
        jax.grad(rebuilt)(tied.astype("float16"))
    for function in gems.linalg.svdvals, lambda a: gems.cumprod(a, 0):
        with pytest.raises(TypeError, match="forward-mode"):
            jax.jvp(function, (tied,), (tied,))
        with pytest.raises(NotImplementedError, match="only first derivatives"):
            jax.jacrev(jax.jacrev(function))(tied)


def test_refusals(device, monkeypatch):
    a = draw(3, 3)
    with pytest.raises(TypeError, match="use svd_ex"):
        jax.jit(lambda a: gems.linalg.svd(a, check=True))(a)
    with pytest.raises(np.linalg.LinAlgError):
        gems.linalg.svd(a * np.nan, check=True)
    for error, cause, mistake in (
        (RuntimeError, "at least 2 dimensions", lambda: thin(a[0])),
        (RuntimeError, "floating point", lambda: thin(a.astype(int))),
        (NotImplementedError, "uint16", lambda: gems.cumprod(a.astype("uint16"), 0)),
        (RuntimeError, "can't be cast", lambda: gems.cumprod(a * 1j, 0, dtype=float)),
        (IndexError, "out of range", lambda: gems.cumprod(a, 2)),
        (RuntimeError, "offsets", lambda: gems.cumprod(a, 0, offsets=a[0]).tolist()),
        (RuntimeError, "broadcast", lambda: gems.linear_recurrence(a[:2], a, 0)),
        (TypeError, "same kind", lambda: gems.linear_recurrence(0.5, a, 0)),
    ):
        with pytest.raises(error, match=cause):
            mistake()
    if device == "cpu":
        monkeypatch.delenv("GEMS_EMULATE")
        with pytest.raises(RuntimeError, match="GEMS_EMULATE"):
            gems.cumprod(draw(17), 0).tolist()


def test_a_function_by_name_under_jit():
    def scan(x):
        return gems.along_axis("cumprod", 0, x, gems.Result(), True, False)

    x = draw(3, 4, 2)
    exact = gems.cumprod(x, 1, exclusive=True)
    np.testing.assert_allclose(jax.jit(jax.vmap(scan))(x), exact)


@pytest.mark.parametrize("kind", ["Auto", "Explicit", "Manual"])
def test_each_device_takes_its_shard(device, kind):
    count = len(jax.devices(device))
    axis_type = getattr(jax.sharding.AxisType, "Auto" if kind == "Manual" else kind)
    mesh = jax.make_mesh((count,), ("x",), (axis_type,), devices=jax.devices(device))

    def loss(a, offsets):
        products = gems.cumprod(a, 0, offsets=offsets)
        h = gems.linear_recurrence(a[:, :, :1] / 4, products, 0)
        u, s, vh = jax.vmap(thin)(h)
        return (gems.linalg.svdvals(a).sum(-1) + (u @ vh)[..., 0, 0]).sum()

    a, offsets = draw(3, 2 * count, 4, 3), jnp.array([0, 1, 3])
    exact, gradient, spec = jax.grad(loss)(a, offsets), jax.grad(loss), P(None, "x")
    if kind == "Manual":
        gradient = jax.shard_map(
            gradient, mesh=mesh, in_specs=(spec, P()), out_specs=spec
        )
    with jax.set_mesh(mesh):
        given = jax.device_put((a, offsets), (spec, P()))
        compiled = jax.jit(gradient).lower(*given).compile()
        assert "all-gather" not in compiled.as_text()
        found = compiled(*given)
        assert found.addressable_shards[0].data.shape == (3, 2, 4, 3)
        np.testing.assert_allclose(found, exact, rtol=1e-9)

        # A matrix or a line that is itself sharded is gathered.
        rows = jax.device_put(a[0, :, :, 0], P("x"))
        np.testing.assert_allclose(thin(rows).S, np.linalg.svdvals(rows))
        np.testing.assert_allclose(gems.cumprod(rows, 0), np.cumprod(np.array(rows), 0))


def test_the_example_of_the_manual():
    page = (Path(__file__).parents[2] / "docs/jax.md").read_text()
    names = {}
    exec(page.split("```python")[1].split("```")[0], names)
    u, _, vh = np.linalg.svd(names["a"])
    np.testing.assert_allclose(names["gradients"], u @ vh, atol=1e-9)


def test_a_program_may_end_before_its_first_call_has_run(device):
    program = (
        "import gems, jax, jax.numpy as jnp; a = jnp.eye(900);"
        "jax.jit(lambda a: gems.cumprod(jnp.linalg.matrix_power(a, 255)[:4], 0))(a)"
    )
    environment = {**os.environ, "JAX_PLATFORMS": device}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


@pytest.mark.parametrize(
    ("function", "shape", "dtype"),
    [
        (gems.linalg.polar, (2, 5, 3), "complex128"),
        (gems.linalg.polar, (2, 4), "float64"),
        (lambda a: [gems.linalg.nearest_rotation(a)], (4, 3, 3), "float64"),
        (lambda a: [gems.linalg.svdvals(a, rank=2)], (5, 4), "float64"),
        (lambda a: [abs(x) for x in gems.linalg.svd(a, rank=2)], (5, 4), "float64"),
    ],
)
def test_functions_of_the_factors(function, shape, dtype):
    def loss(a):
        return sum(((1 + 2j) * x[..., 1:] ** 3).real.sum() for x in function(a))

    a = draw(*shape, dtype=dtype)
    theirs = to_torch(a).requires_grad_()
    for found, right in zip(function(a), function(theirs), strict=True):
        torch.testing.assert_close(to_torch(found), right)
    loss(theirs).backward()
    found = jax.jit(jax.grad(loss))(a).conj()
    torch.testing.assert_close(to_torch(found), theirs.grad)


@pytest.mark.parametrize(
    ("dtype", "scale", "weight"),
    [("float32", 2.0**-90, 2.0**-90), ("float32", 2.0**126, 2.0**90)]
    + [("complex128", 2.0**-900, 2.0**-900), ("float64", 2.0**1022, 2.0**900)],
)
@pytest.mark.parametrize(
    ("function", "degree"),
    [(lambda a: gems.linalg.polar(a).H, 1), (lambda a: abs(thin(a).U), 0)],
)
def test_gradients_at_any_scale(function, degree, dtype, scale, weight):
    def gradient(a, weight):
        y, pull = jax.vjp(function, a)
        return pull(weight * draw(3, 3, seed=1).astype(y.dtype))[0]

    a = draw(3, 3, dtype=dtype)
    found = np.asarray(jax.jit(gradient)(a * scale, weight)).astype("complex128")
    right = gradient(a, 1)
    allowed = 100 * jnp.finfo(dtype).eps * abs(right).max()
    assert abs(found / (weight * scale ** (degree - 1)) - right).max() <= allowed


def test_a_function_of_the_values_has_no_gradient():
    def loss(a):
        return gems.linalg.map_singular_values(a, jnp.square).sum()

    a = draw(4, 3)
    u, s, vh = np.linalg.svd(a, False)
    assert jax.jit(loss)(a) == pytest.approx((u * s**2 @ vh).sum())
    with pytest.raises(NotImplementedError):
        jax.grad(loss)(a)
    assert gems.linalg.svdvals(a.astype("float16"), widen=True).dtype == "float32"


def test_leading_triplets():
    a = draw(512, 520, dtype="float32") / jnp.arange(1, 521, dtype="float32")
    found = jax.jit(lambda a: gems.linalg.svd_lowrank(a, 3))(a)
    np.testing.assert_array_equal(
        found.S, gems.linalg.svd_lowrank(to_torch(a), 3).S.cpu()
    )

    def approximate(a):
        u, s, vh = gems.linalg.svd_lowrank(a, 2)
        return u * s[..., None, :] @ vh

    check_gradients(approximate, draw(2, 4, 6, dtype="complex128"))
    check_gradients(lambda a: gems.linalg.svdvals(a, rank=2), draw(5, 4))
