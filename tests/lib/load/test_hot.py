import numpy as np
import pytest

from trimtab.load.hot import is_hot, pool_mean, why_hot
from trimtab.settings.scoring import Scoring


@pytest.mark.parametrize(
    ("scores", "fullest", "takes_pods", "expected"),
    [
        pytest.param((0.6, 0.2), 0.5, (1, 1), True, id="well above its pool"),
        pytest.param((0.5, 0.3), 0.5, (1, 1), False, id="exactly at the limit"),
        pytest.param((0.6, 0.2), 0.39, (1, 1), False, id="under the floor"),
        pytest.param((0.6, 0.2), 0.4, (1, 1), True, id="at the floor"),
        pytest.param((0.6, 0.2), 0.7 - 0.3, (1, 1), True, id="at the floor, but for rounding"),
        pytest.param((0.1, 0.5), 0.81, (1, 1), True, id="over the ceiling with a low score"),
        pytest.param((0.1, 0.5), 0.8 + 1e-12, (1, 1), False, id="at the ceiling"),
        pytest.param((0.6, 0.2), 0.5, (1, 0), False, id="a closed node is not in the mean"),
        pytest.param((0.6, 0.2), 0.5, (0, 0), False, id="there is no mean"),
        pytest.param((0.6, 0.2), 0.9, (0, 0), True, id="the ceiling needs no mean"),
    ],
)
def test_whether_the_first_node_is_hot(scores, fullest, takes_pods, expected):
    mean = pool_mean(np.array(scores), np.array(takes_pods, bool))
    hot = is_hot(np.array(scores), np.array([fullest, 0.2]), mean, Scoring())
    assert hot.tolist() == [expected, False]


def test_each_hot_node_is_explained_by_its_first_cause():
    scores = np.array([0.7, 0.6, 0.1, 0.2])
    shares = np.array([[0.5, 0.9], [0.6, 0.5], [0.1, 0.1], [0.2, 0.2]])
    assert why_hot(scores, shares, shares, np.ones(4, bool), Scoring()) == {
        0: "memory is at 90%, above the 80% ceiling",
        1: "score 0.60 is above 1.25 x the pool's mean of 0.40",
    }
