from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

from neurosep.clustering.matching import compare, numbering


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), min_size=1, max_size=40))
def test_agrees_with_brute_force_and_scikit_learn(pairs):
    classes, clusters = np.transpose(pairs)
    found = compare(classes, clusters, 3, 4)
    best = max(np.mean(np.take(order, classes) == clusters) for order in permutations(range(4), 3))
    assert found.accuracy == pytest.approx(best)
    assert found.ari == pytest.approx(adjusted_rand_score(classes, clusters))


def test_a_class_without_a_cluster_scores_zero():
    found = compare(np.array([0, 0, 0, 1, 2, 2]), np.array([1, 1, 0, 1, 0, 0]), 3, 2)
    assert found.partners.tolist() == [1, -1, 0]
    np.testing.assert_allclose(found.precision, [2 / 3, 0, 2 / 3])
    np.testing.assert_allclose(found.recall, [2 / 3, 0, 1])


def test_clusters_go_in_their_classes_order_and_then_by_size():
    sizes = np.array([5, 9, 1, 7])
    assert numbering(sizes).tolist() == [1, 3, 0, 2]
    assert numbering(sizes, np.array([2, -1, 0])).tolist() == [2, 0, 1, 3]
