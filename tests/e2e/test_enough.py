"""The tests' own way of recording until they have enough."""

import pytest

from enough import takes


@pytest.mark.parametrize("samples_per_take, scales", [(100, [1]), (91, [1, 2]), (30, [1, 2, 4])])
def test_only_a_shortage_brings_a_longer_take(samples_per_take, scales):
    seen = []
    for take in takes():
        seen.append(take.scale)
        take.needs(samples_per_take * take.scale, 100)
    assert seen == scales


def test_a_lasting_shortage_fails_with_its_figures():
    with pytest.raises(AssertionError, match="only 16 of 100 stacks"):
        for take in takes():
            take.needs(take.scale, 100, "stacks")
