import numpy as np
import pytest
from sklearn import metrics

from tests.support.numerics import blobs, cluster, labels_of


def test_scores_equal_scikit_learns():
    points = np.concatenate([blobs(300, 3, 4, spread=2).round(), [[90, 90, 90]]])
    result = cluster(points, 5)
    labels, scores = labels_of(result, points), result.scores
    silhouette = metrics.silhouette_score(points, labels, metric="sqeuclidean")
    assert not scores.sampled
    assert scores.silhouette == pytest.approx(silhouette)
    assert scores.davies_bouldin == pytest.approx(metrics.davies_bouldin_score(points, labels))
    assert scores.calinski_harabasz == pytest.approx(
        metrics.calinski_harabasz_score(points, labels)
    )


def test_scores_from_a_sample_say_so_and_come_close():
    points = blobs(8000, 2, 4)
    exact, sampled = cluster(points, 4).scores, cluster(points, 4, driver_budget=0.2).scores
    assert (exact.sampled, sampled.sampled) == (False, True)
    assert sampled.silhouette == pytest.approx(exact.silhouette, abs=0.02)
    assert sampled.calinski_harabasz == pytest.approx(exact.calinski_harabasz, rel=0.15)


def test_one_cluster_has_no_scores():
    assert cluster(np.eye(3), 1).scores.silhouette is None


@pytest.mark.parametrize(("columns", "k"), [(2, 3), (6, 9), (40, 5)])
def test_a_clear_k_is_found_and_the_sse_never_rises(columns, k):
    result = cluster(blobs(900, columns, k, seed=3), range(2, 15))
    sse = [row.sse for row in result.choice.table]
    assert (result.model.k, result.choice.k, result.choice.clear) == (k, k, True)
    assert [row.k for row in result.choice.table] == list(range(2, 15))
    assert sse == sorted(sse, reverse=True)


@pytest.mark.parametrize("draw", ["random", "standard_normal"])
@pytest.mark.parametrize("columns", [1, 2, 5])
def test_shapeless_data_has_no_clear_k(draw, columns):
    points = getattr(np.random.default_rng(0), draw)((1500, columns))
    assert not cluster(points, range(2, 11), refine="off").choice.clear


def test_a_range_stops_at_the_distinct_rows():
    choice = cluster(np.repeat(np.eye(3), 4, axis=0), range(1, 9)).choice
    assert ([row.k for row in choice.table], choice.k) == ([1, 2, 3], 3)
