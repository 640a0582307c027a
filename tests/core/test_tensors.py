"""The fast paths against NumPy."""

import numpy as np
import pytest
import torch

from mf_core.base.linalg import inverse_diagonal, invert, take_rows, true_first


def positive_definite(*shape):
    roots = np.random.default_rng(0).standard_normal((*shape, shape[-1] + 2))
    return roots @ roots.swapaxes(-1, -2)


@pytest.mark.parametrize("shape", [(3, 100, 1), (3, 100, 7), (300, 12), (300, 13), (5, 7)])
def test_inverses_hold_whatever_the_units(shape):
    matrices, units = positive_definite(*shape), np.geomspace(1e-4, 1e4, shape[-1])
    scales = np.outer(units, units)
    np.testing.assert_allclose(invert(torch.tensor(matrices * scales)).numpy() * scales, np.linalg.inv(matrices), 1e-6)


def test_the_diagonal_of_an_inverse():
    matrices = positive_definite(2, 10)
    found = inverse_diagonal(torch.tensor(np.linalg.cholesky(matrices)))
    np.testing.assert_allclose(found, np.linalg.inv(matrices).diagonal(0, 1, 2))


def test_marked_rows_come_first_and_keep_their_order():
    marks = torch.tensor([[False, True, False, True], [False, False, True, False]])
    assert take_rows(torch.arange(8).view(2, 4), true_first(marks)).tolist() == [[1, 3], [6, 4]]
