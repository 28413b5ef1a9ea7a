"""The math of rewrite, on the host."""

import pytest

from support.cases import benchmark, failures, measure
from support.reference import Planned, RefusedError


def test_the_reference_negates_every_element_and_nothing_else_passes():
    planned = Planned("rewrite", bytes=80).draw(seed=1)
    assert planned.reference("buffer") == [-x for x in planned.get("buffer")]
    assert not planned.accepts("buffer", planned.get("buffer"))
    assert planned.plan.bytes == 160


def test_a_size_that_is_no_whole_number_of_vectors_is_refused():
    with pytest.raises(RefusedError, match=r"bytes \(20\) must be a multiple of 16"):
        Planned("rewrite", bytes=20)


def test_simple_passes_on_the_host():
    assert failures(measure("host", benchmark("rewrite", "simple", [{"bytes": 4112}]))) == []
