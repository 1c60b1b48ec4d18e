"""gems.call inside a model: compiled, captured and trained through."""

import os
from pathlib import Path

import pytest
import torch

import gems


@pytest.fixture(autouse=True)
def modules(device):
    if "GEMS_MODULES" not in os.environ:
        pytest.skip("GEMS_MODULES names no folder of modules")
    for name in "trained", "tensors":
        path = Path(os.environ["GEMS_MODULES"], f"{name}-{device}.gems")
        gems.load_module(path, device)
    torch._dynamo.reset()


def model(x):
    y, whole = gems.call("wave", 2 * x, 1.5, backward="wave_backward")
    return (y * y + whole).sum()


def reference(x):
    return ((1.5 * (2 * x).sin()) ** 2 + (2 * x).int()).sum()


def check_training(function, x):
    x = x.requires_grad_()
    found, exact = function(x), reference(x)
    torch.testing.assert_close(found, exact)
    gradients = (torch.autograd.grad(loss, x)[0] for loss in (found, exact))
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_training(device, backend):
    function = (
        torch.compile(model, fullgraph=True, backend=backend) if backend else model
    )
    for rows in 5, 7, 0:
        check_training(function, torch.randn(3, rows, device=device).T)


def test_other_transforms(device):
    x = torch.randn(4, 3, device=device)
    torch.testing.assert_close(torch.func.grad(model)(x), torch.func.grad(reference)(x))

    class Model(torch.nn.Module):
        def forward(self, x):
            return model(x)

    exported = torch.export.export(Model(), (x,)).module()
    torch.testing.assert_close(exported(x + 1), reference(x + 1))


def test_a_compiled_call_writes_its_argument(device):
    def turn(x, out):
        return gems.call("turn", x, out)

    x = torch.arange(15, dtype=torch.uint8, device=device).view(3, 5)
    out = x.new_zeros(5, 3)
    found = torch.compile(turn, fullgraph=True, backend="aot_eager")(x, out)
    assert torch.equal(out, x.T) and torch.equal(found, x.T)


def test_a_missing_derivative_is_an_error(device):
    x = torch.randn(4, 3, device=device, requires_grad=True)
    with pytest.raises(RuntimeError, match="name a function as its `backward`"):
        gems.call("wave", x, 1.0)[0].sum().backward()
    (first,) = torch.autograd.grad(model(x), x, create_graph=True)
    with pytest.raises(RuntimeError, match="wave_backward has no derivatives"):
        first.sum().backward()
    with pytest.raises(NotImplementedError, match="forward mode"):
        torch.func.jvp(model, (x,), (x,))
    with pytest.raises(TypeError, match="wave takes 2 argument"):
        gems.call("wave", x, 1.0, backward="wave")[0].sum().backward()
    with pytest.raises(RuntimeError, match="of rank 2"):
        torch.vmap(model)(x[None])
    with pytest.raises(NotImplementedError, match="strided"):
        gems.call("wave", x.to_sparse(), 1.0)
    with pytest.raises(TypeError, match="must be an array"):
        gems.call("wave", 1.0, x)
    with pytest.raises(TypeError, match="for PyTorch"):
        gems.call("wave", x.detach().cpu().numpy(), 1.0, backward="wave_backward")


@pytest.mark.gpu
@pytest.mark.parametrize("device", ["cuda"])
def test_inductor_with_cuda_graphs(device):
    function = torch.compile(model, fullgraph=True, mode="reduce-overhead")
    for _ in range(4):
        check_training(function, torch.randn(6, 3, device=device))
    assert not torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]


def test_scalars_may_change_between_calls(device):
    def wave(x, scale):
        return gems.call("wave", x, scale)[0]

    jax = pytest.importorskip("jax")
    x = torch.ones(2, 3, device=device)
    compiled = torch.compile(wave, fullgraph=True, backend="aot_eager")
    for scale in 1.5, 2.5, 3, 0.0, -0.0:
        exact = scale * x.sin()
        torch.testing.assert_close(compiled(x, scale), exact)
        found = torch.from_dlpack(wave(jax.numpy.from_dlpack(x), scale))
        torch.testing.assert_close(found, exact)
        assert torch.equal(found.signbit(), exact.signbit())


def test_compiling_never_reads_the_table_of_modules(device, monkeypatch):
    # Dynamo would copy it, and fail if another thread imported meanwhile.
    def function(x):
        y, _ = gems.call("wave", x, 1.5, backward="wave_backward")
        return gems.cumprod(gems.linalg.svdvals(y), 0)

    x = torch.rand(7, 3, device=device)
    right, graphs = function(x), []
    for module in gems._backend, gems._modules:
        monkeypatch.setattr(module, "sys", None)

    def backend(graph, inputs):
        monkeypatch.undo()
        graphs.append(graph)
        return graph

    found = torch.compile(function, backend=backend, fullgraph=True)(x)
    assert len(graphs) == 1
    torch.testing.assert_close(found, right)
