"""The math of grouped_gemm, on the host. tests/gpu has its kernels."""

import itertools

import pytest

from support.cases import benchmark, failures, measure
from support.golden import assert_golden, fill_with_waves
from support.reference import Planned, RefusedError

GROUPINGS = {
    "uneven": [3, 11, 6],
    "empty first, middle and last": [0, 5, 0, 0, 9, 0],
    "one row each": [1, 1, 1],
    "one group": [17],
}


def grouped(rows, **params):
    return {"groups": len(rows), "rows": rows, "n": 11, "k": 5} | params


def drawn(rows, **params):
    return Planned("grouped_gemm", **grouped(rows, **params)).draw(seed=1)


def products(planned, matrix_of_row, lost_terms=0):
    """The definition as a second program, which shares nothing with the plug-in."""
    a, b, (_, k, n) = planned.get("a"), planned.get("b"), planned.shape("b")
    return [
        sum(a[row * k + i] * b[(matrix * k + i) * n + j] for i in range(k - lost_terms))
        for row, matrix in enumerate(matrix_of_row)
        for j in range(n)
    ]


def owners(rows):
    return [group for group, count in enumerate(rows) for _ in range(count)]


def test_the_reference_matches_the_golden_case():
    planned = drawn([2, 0, 4], n=3, k=4)
    assert planned.get("offsets") == [0, 2, 2, 6]
    fill_with_waves(planned, "ab")
    assert_golden("grouped_gemm", "c", planned.reference("c"))


@pytest.mark.parametrize("rows", GROUPINGS.values(), ids=GROUPINGS)
@pytest.mark.parametrize("n", [1, 8, 11, 25])
def test_the_reference_gives_each_group_its_own_matrix(rows, n):
    planned = drawn(rows, n=n)
    assert planned.get("offsets") == [0, *itertools.accumulate(rows)]
    assert planned.reference("c") == pytest.approx(products(planned, owners(rows)), abs=1e-12)


def test_upstreams_case_is_one_plain_product_of_uniform_numbers():
    planned = drawn([4], groups=3, shared_b=True, inputs="upstream")
    assert (planned.get("offsets"), planned.shape("b")) == ([0, 4, 8, 12], [1, 5, 11])
    assert all(0 <= x < 1 for x in planned.get("a") + planned.get("b"))
    assert planned.reference("c") == pytest.approx(products(planned, [0] * 12), abs=1e-12)


def test_the_default_tolerance_exposes_zeros_a_row_of_the_wrong_group_and_one_lost_term():
    planned, right = drawn([2, 2], k=7168), [0, 0, 1, 1]
    assert planned.accepts("c", products(planned, right))
    assert not planned.accepts("c", [0] * planned.count("c"))
    assert not planned.accepts("c", products(planned, [0, 0, 0, 1]))
    assert not planned.accepts("c", products(planned, right, lost_terms=1))


@pytest.mark.parametrize(("shared_b", "matrices"), [(False, 2), (True, 1)])
def test_the_matrix_of_an_empty_group_is_not_counted(shared_b, matrices):
    plan = drawn([2, 0, 4], shared_b=shared_b).plan
    assert plan.bytes == 2 * (6 * 5 + 6 * 11 + 5 * 11 * matrices) + 4 * 4
    assert plan.flops == 2 * 6 * 11 * 5


@pytest.mark.parametrize(
    ("rows", "message"),
    [([1, 2], "2 counts.* 3 groups"), ([], "0 counts"), ([0, 0, 0], "every group empty")],
)
def test_rows_that_do_not_fit_the_groups_are_refused(rows, message):
    with pytest.raises(RefusedError, match=message):
        drawn(rows, groups=3)


def test_simple_passes_in_real_dtypes_and_with_the_most_groups():
    shapes = [grouped(rows, k=300) for rows in GROUPINGS.values()]
    shapes += [grouped([9, 4], dtype="fp16", inputs=inputs) for inputs in ("normal", "upstream")]
    shapes += [grouped([group % 3 for group in range(512)])]
    assert failures(measure("host", benchmark("grouped_gemm", "simple", shapes))) == []
