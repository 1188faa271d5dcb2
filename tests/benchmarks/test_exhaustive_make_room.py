from itertools import islice

from benchmarks.exhaustive_make_room import Summary, comparisons


def test_make_room_does_as_well_as_an_exhaustive_search():
    summary = Summary.of(list(islice(comparisons(first_seed=0), 12)))
    assert summary.as_good >= 0.98
    assert summary.moves_ratio <= 1.1
