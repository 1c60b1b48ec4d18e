#!/usr/bin/env python3
"""Recovers the stiffness of a soft block from where it is after a few time steps.

The block is a mesh of tetrahedra in a corotated material, whose stress needs the
rotation nearest to each deformation gradient F. It starts at rest, so every F is the
identity, where a gradient through the factors of an SVD would be NaN.
"""

import argparse
import itertools

import torch
from torch import Tensor

import gems

STEPS, TIME_STEP, TRUE_STIFFNESS = 8, 0.02, 30.0


def make_block(cells: int) -> tuple[Tensor, Tensor]:
    """The points of a unit cube, and six tetrahedra for each of its cells."""
    side = torch.arange(cells + 1)
    points = torch.cartesian_prod(side, side, side)
    steps = torch.tensor([(cells + 1) ** 2, cells + 1, 1])
    corners = (points[(points < cells).all(1)] * steps).sum(1)
    paths = torch.tensor(
        [[0, *itertools.accumulate(p)] for p in itertools.permutations(steps.tolist())]
    )
    return points / cells, (corners[:, None, None] + paths).reshape(-1, 4)


def simulate(rest: Tensor, tetrahedra: Tensor, stiffness: Tensor) -> Tensor:
    def edges(x: Tensor) -> Tensor:
        return (x[tetrahedra[:, 1:]] - x[tetrahedra[:, :1]]).mT

    inverse = torch.linalg.inv(edges(rest))
    mass = torch.bincount(tetrahedra.flatten())[:, None] / 4
    # A push that twists the block and stretches it.
    x, y, z = (rest - 0.5).unbind(1)
    position, velocity = rest, torch.stack((-4 * y * z, 4 * x * z, z), 1)
    for _ in range(STEPS):
        deformation = edges(position) @ inverse
        rotation = gems.linalg.nearest_rotation(deformation)
        pulls = (2 * stiffness * (deformation - rotation) @ inverse.mT).mT
        forces = torch.cat((pulls.sum(1, keepdim=True), -pulls), 1)
        total = torch.zeros_like(rest).index_add(
            0, tetrahedra.flatten(), forces.flatten(0, 1)
        )
        velocity = velocity + TIME_STEP * total / mass
        position = position + TIME_STEP * velocity
    return position


def recover_stiffness(device: str, iterations: int = 5) -> float:
    rest, tetrahedra = (one.to(device) for one in make_block(2))
    seen = simulate(rest, tetrahedra, torch.tensor(TRUE_STIFFNESS, device=device))
    stiffness = torch.tensor(20.0, device=device)
    for _ in range(iterations):
        # The rest shape takes a gradient too, as it would in shape optimisation.
        inputs = stiffness.requires_grad_(), rest.clone().requires_grad_()
        loss = (simulate(inputs[1], tetrahedra, stiffness) - seen).square().sum()
        slope, by_shape = torch.autograd.grad(loss, inputs)
        print(
            f"stiffness {stiffness:.3f}, loss {loss:.2e}, "
            f"gradient in the shape {by_shape.norm():.2e}"
        )
        if loss < 1e-9:
            break
        # Newton's step to a double root.
        stiffness = (stiffness - 2 * loss / slope).detach()
    return float(stiffness.detach())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda", help="cpu needs GEMS_EMULATE=1")
    found = recover_stiffness(parser.parse_args().device)
    print(f"found {found:.3f}; the block has {TRUE_STIFFNESS}")
