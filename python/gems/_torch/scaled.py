"""Numbers of unlimited range: a double-precision mantissa and an int64 exponent."""

from typing import NamedTuple

import torch
from torch import Tensor


def double(tensor: Tensor) -> Tensor:
    """Neither autocast nor TF32 touches a product of the result's type."""
    return tensor.to(torch.complex128 if tensor.is_complex() else torch.float64)


def scale(value: Tensor, exponent: Tensor) -> Tensor:
    """value · 2^exponent, for a double-precision value and up to 2^±2040."""
    if value.is_complex():
        parts = scale(torch.view_as_real(value.resolve_conj()), exponent[..., None])
        return torch.view_as_complex(parts.contiguous())
    exponent = exponent.clamp(-2040, 2040)
    half = exponent >> 1
    for part in (half, exponent - half):
        value = value * ((part + 1023) << 52).view(torch.float64)
    return value


class Scaled(NamedTuple):
    """mantissa · 2^exponent. A finite, non-zero mantissa is near 1."""

    mantissa: Tensor
    exponent: Tensor

    @staticmethod
    def of(value: Tensor, exponent: Tensor | int = 0) -> "Scaled":
        size = value = double(value)
        if value.is_complex():
            size = torch.maximum(value.real.abs(), value.imag.abs())
        shift = torch.frexp(size.nan_to_num(0, 0, 0)).exponent.long()
        return Scaled(scale(value, -shift), shift + exponent)

    def times(self, other: "Scaled") -> "Scaled":
        return Scaled(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def plus(self, other: "Scaled") -> "Scaled":
        # The exponent of a zero means nothing.
        mine = torch.where(self.mantissa == 0, other.exponent, self.exponent)
        top = torch.where(other.mantissa == 0, mine, mine.maximum(other.exponent))
        return Scaled.of(self.over(top) + other.over(top), top)

    def over(self, exponent: Tensor | int = 0) -> Tensor:
        """The value over 2^exponent, in double precision."""
        return scale(self.mantissa, self.exponent - exponent)
