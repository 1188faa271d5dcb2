import numpy as np
import pytest

from trimtab.load.topsis import topsis

WEIGHTS = np.array([4, 2, 1]) / 7


@pytest.mark.parametrize(
    ("reference", "expected"),
    [("relative", (1, 0, 0.4626)), ("absolute", (0.7477, 0.2432, 0.4859))],
)
def test_topsis_table(reference, expected):
    shares = np.array([[0.85, 0.6, 0.3], [0.2, 0.4, 0.1], [0.5, 0.5, 0.2]])
    assert topsis(shares, WEIGHTS, reference, shares) == pytest.approx(expected, abs=5e-5)


def test_relative_scores_have_no_scale():
    def scores(*cpu):
        shares = np.array([[share, 0.5, 0.5] for share in cpu])
        return topsis(shares, WEIGHTS, "relative", shares)

    assert scores(0.501, 0.499, 0.5) == pytest.approx([1, 0, 0.5])
    assert scores(0.5, 0.5, 0.5) == pytest.approx([0.5] * 3)
