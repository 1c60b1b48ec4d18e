"""NumPy, CuPy and JAX arrays."""

import ctypes
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import check_svd

import gems
from gems import _core

GPU = pytest.mark.gpu


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=GPU)])
def xp(request):
    return pytest.importorskip(request.param)


@pytest.fixture
def to_jax(device):
    jax = pytest.importorskip("jax")
    return lambda array: jax.device_put(array, jax.devices(device)[0])


def to_numpy(array):
    return array.get() if hasattr(array, "get") else np.array(array)


def check_factors(*arrays):
    check_svd(*(torch.from_numpy(to_numpy(array).copy()) for array in arrays))


def draw(shape, dtype):
    parts = np.random.default_rng(0).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if "complex" in dtype else parts[0]).astype(dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64"])
def test_svd_returns_the_same_kind(xp, dtype):
    whole = xp.asarray(draw((4, 6, 5), dtype))
    for a in (whole, whole[::-2, :, 1:].swapaxes(1, 2), whole[0], whole[:, :0]):
        u, s, vh, info = gems.linalg.svd_ex(a)
        assert all(type(result) is xp.ndarray for result in (u, s, vh, info))
        assert u.dtype == a.dtype and not info.any()
        check_factors(a, u, s, vh)
        u, s, v = gems.svd(a)
        check_factors(a, u, s, v.conj().swapaxes(-1, -2))


def test_svd_options(xp):
    a = xp.asarray(draw((5, 3), "float32"))
    u, s, v = gems.svd(a, compute_uv=False)
    assert (u.shape, v.shape) == ((5, 5), (3, 3)) and not (u.any() or v.any())
    out = xp.empty(3, "float32")
    assert gems.linalg.svdvals(a, out=out) is out and (out == s).all()
    a[0, 0] = np.inf
    with pytest.raises(np.linalg.LinAlgError, match="non-finite"):
        gems.svd(a, check=True)


def test_cumprod(xp):
    x = xp.arange(1, 13, dtype="int16").reshape(3, 4)
    for view in (x, x.T, x[::-1, ::-2], x > 1, x[:0]):
        y = gems.cumprod(view, -1)
        assert type(y) is xp.ndarray and y.dtype == "int64"
        assert y.tolist() == view.cumprod(-1).tolist()
    assert gems.cumprod(x, 0, dtype=xp.float32).dtype == "float32"
    assert gems.cumprod(x[0], 0, exclusive=True, reverse=True).tolist() == [
        24,
        12,
        4,
        1,
    ]
    gems.cumprod_(x[:, 1], 0)
    assert x[:, :2].tolist() == [[1, 2], [5, 12], [9, 120]]
    signs = -xp.ones(50_001, "float32")
    assert (gems.cumprod(signs, 0) == signs.cumprod()).all()


def test_refusals(xp):
    x = xp.ones((3, 3), "float32")
    with pytest.raises(RuntimeError, match="Bad in-place call"):
        gems.cumprod_(x, 0, dtype="float64")
    with pytest.raises(RuntimeError, match="shape"):
        gems.cumprod(x, 0, out=x[:2].copy())
    with pytest.raises(TypeError, match="out must be the same kind"):
        gems.cumprod(x, 0, out=torch.ones(3, 3))
    with pytest.raises(IndexError, match="out of range"):
        gems.cumprod(x, 2)
    with pytest.raises(NotImplementedError, match="uint32"):
        gems.cumprod(x.astype("uint32"), 0)
    with pytest.raises(RuntimeError, match="floating point or complex"):
        gems.svd(x.astype("int32"))


def test_numpy_memory_that_a_kernel_cannot_take():
    x = np.broadcast_to(np.float32(2), 4)
    assert gems.cumprod(x, 0).tolist() == [2, 4, 8, 16]
    with pytest.raises(RuntimeError, match="read-only"):
        gems.cumprod_(x, 0)
    with pytest.raises(RuntimeError, match="byte order"):
        gems.cumprod(np.ones(4, ">f4"), 0)


def test_numpy_needs_asking_for_and_imports_no_framework(monkeypatch):
    program = (
        "import gems, numpy, sys; print(gems.svd(numpy.diag([2., 3.])).S);"
        "assert not {'torch', 'jax', 'cupy'} & set(sys.modules)"
    )
    command = [sys.executable, "-c", program]
    assert subprocess.check_output(command, text=True) == "[3. 2.]\n"
    monkeypatch.delenv("GEMS_EMULATE")
    with pytest.raises(RuntimeError, match="NumPy array.*GEMS_EMULATE=1"):
        gems.svd(np.eye(2))


def test_a_negative_stride_as_cupy_exports_it():
    array = np.ones(4, "float32")[::-1]
    capsule = array.__dlpack__()
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
    # The strides are the fifth word of a DLTensor.
    strides = ctypes.POINTER(ctypes.c_int64).from_address(tensor + 32)
    assert strides[0] == -1
    strides[0] = (2**64 - 4) // 4
    assert _core.read_dlpack(capsule) == (array.ctypes.data, (4,), (-1,))


@GPU
def test_cupy_works_on_its_current_stream():
    cupy = pytest.importorskip("cupy")
    x, y = cupy.full(4, 2, "float32"), cupy.zeros(4, "float32")
    gems.cumprod(x, 0)
    cupy.cuda.Device().synchronize()
    # Only work on the stream goes into the graph.
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        gems.cumprod(x, 0, out=y)
        graph = stream.end_capture()
        assert not y.any()
        graph.launch()
        assert y.tolist() == [2, 4, 8, 16]


def test_jax_eagerly(to_jax):
    a = to_jax(draw((4, 6, 5), "complex64"))
    first = gems.linalg.svd_ex(a)
    # A second call must not write into the results of the first.
    second = gems.linalg.svd_ex(a * np.nan)
    assert all(type(r) is type(a) and r.devices() == a.devices() for r in first)
    check_factors(a, *first[:3])
    assert not first.info.any() and second.info.all()

    x = to_jax(np.array([2, 3, 4], "int8"))
    assert gems.cumprod(x, 0).dtype == x.astype(int).dtype
    assert gems.cumprod(x.astype("bfloat16"), 0).tolist() == [2, 6, 24]
    assert [gems.cumprod(factor, 0) for factor in x] == [2, 3, 4]
    signs = to_jax(-np.ones(50_001, "float32"))
    assert gems.cumprod(signs, 0)[-2:].tolist() == [1, -1]


def test_jax_is_never_written(to_jax):
    x = to_jax(np.ones((2, 2), "float32"))
    with pytest.raises(TypeError, match="immutable"):
        gems.cumprod_(x, 0)
    with pytest.raises(TypeError, match="immutable"):
        gems.linalg.svdvals(x, out=x[0])


def test_linear_recurrence(xp):
    a, b = xp.asarray([0.5, 0, 0.5, 0.5]), xp.asarray([[1.0, 2, 4, 8], [0, 0, 0, 0]])
    h = gems.linear_recurrence(a, b, -1, initial=xp.asarray(16.0), reverse=True)
    assert to_numpy(h).tolist() == [[2, 2, 12, 16], [0, 0, 4, 8]]
    assert to_numpy(gems.linear_recurrence(a, b, 1))[0].tolist() == [1, 2, 5, 10.5]
    with pytest.raises(TypeError, match="a must be the same kind of array"):
        gems.linear_recurrence(0.5, b, 0)
    with pytest.raises(RuntimeError, match="don't broadcast"):
        gems.linear_recurrence(a[:3], b, 0)
