"""Oracles in extended precision, for results in f64.

LAPACK is no oracle for those: its own error reaches the contract's bound, and
differs between builds.
"""

import numpy as np


def widen(x):
    return x.astype(np.result_type(x, np.longdouble))


def svd(a):
    """The thin SVD of one matrix of full rank, by one-sided Jacobi."""
    m, n = a.shape
    if m < n:
        u, s, vh = svd(a.T)
        return vh.T, s, u.T
    # The rotations of the columns of A gather below it, as V.
    both = widen(np.vstack([a, np.eye(n)]))
    rotated = True
    while rotated:
        rotated = False
        for pair in map(list, zip(*np.triu_indices(n, 1), strict=True)):
            columns = both[:m, pair]
            (alpha, gamma), (_, beta) = columns.conj().T @ columns
            if abs(gamma) <= 2.0**-60 * np.sqrt(alpha.real * beta.real):
                continue
            zeta = (beta - alpha).real / (2 * abs(gamma))
            t = np.copysign(1 / (abs(zeta) + np.hypot(1, zeta)), zeta)
            z = t * gamma / abs(gamma)
            rotation = np.array([[1, z], [-np.conj(z), 1]]) / np.hypot(1, t)
            both[:, pair] = both[:, pair] @ rotation
            rotated = True
    s = np.sqrt((np.abs(both[:m]) ** 2).sum(0))
    order = np.argsort(-s)
    return (both[:m] / s)[:, order], s[order], both[m:, order].conj().T
