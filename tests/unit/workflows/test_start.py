import numpy as np
import pytest

from kmeans_spark.errors import DataError, UsageError
from kmeans_spark.options import Method
from kmeans_spark.workflows.start import Start

CENTERS = np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
START = Start("yesterday", CENTERS, ("age", "income"))


def test_columns_are_matched_by_name_in_any_case():
    assert np.array_equal(START.centers_for(["Income", "AGE"], True), CENTERS[:, ::-1])


def test_case_counts_where_it_alone_tells_names_apart():
    start = Start("yesterday", CENTERS, ("x", "X"))
    assert np.array_equal(start.centers_for(["X", "x"], True), CENTERS[:, ::-1])


def test_columns_are_matched_by_position_if_either_side_has_no_names():
    assert np.array_equal(START.centers_for(["c2", "c1"], False), CENTERS)
    assert np.array_equal(Start("file", CENTERS).centers_for(["income", "age"], True), CENTERS)


def test_other_features_are_refused_by_name():
    with pytest.raises(DataError, match=r"Only there: income\. Only in the input: spend\."):
        START.centers_for(["age", "spend"], True)
    with pytest.raises(DataError, match="2 columns, but the input has 3"):
        START.centers_for(["c1", "c2", "c3"], False)


@pytest.mark.parametrize("k", [None, range(3, 4), range(2, 10)])
def test_the_start_settles_k(k):
    assert START.applied_to(Method(k=k)).k == range(3, 4)


@pytest.mark.parametrize(("k", "asked"), [(range(4, 5), "4"), (range(5, 10), "5..9")])
def test_a_k_that_the_start_cannot_meet_is_refused(k, asked):
    with pytest.raises(UsageError, match=f"-k is {asked}, but yesterday holds 3"):
        START.applied_to(Method(k=k))
