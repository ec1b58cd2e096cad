import numpy as np
import pytest

from benchkit_datasets.builtin.synthetic import SyntheticTree


def test_four_tasks_make_the_tree_of_the_papers_figure_4():
    assert SyntheticTree(tasks=4).paths() == [[0, 1, 3], [0, 1, 4], [0, 2, 5], [0, 2, 6]]


def test_a_row_is_positive_exactly_when_its_path_is_all_ones():
    tree = SyntheticTree()
    data, paths = tree.draw(0, 30), tree.paths()
    assert data.X.shape == (6000, 199)
    assert data.X.dtype == np.float32
    assert {len(path) for path in paths} == {7, 8}
    for task, path in enumerate(paths):
        X, y = data.X[data.task == task], data.y[data.task == task]
        assert y.sum() == 0
        assert np.array_equal((X[:, path] == 1).all(axis=1), y == 1)
        assert abs(np.delete(X, path, axis=1).mean()) < 0.05


@pytest.mark.parametrize(
    "settings", [{"tasks": 2}, {"rotate": 0.5, "noise_features": 7}, {"trees": 3, "keep": 5}]
)
def test_more_rows_leave_the_first_rows_alone(settings):
    tree = SyntheticTree(**{"tasks": 12} | settings)
    few, many = tree.draw(3, 4).X, tree.draw(3, 50).X
    assert np.array_equal(few.reshape(-1, 4, few.shape[1]), many.reshape(-1, 50, few.shape[1])[:, :4])
    assert not np.array_equal(few, tree.draw(4, 4).X)


@pytest.mark.parametrize(("rotate", "mixed"), [(0.5, 20), (1, 39)])
def test_rotation_mixes_a_share_of_the_features_and_keeps_inner_products(rotate, mixed):
    plain, rotated = SyntheticTree(20).draw(0, 5).X, SyntheticTree(20, rotate).draw(0, 5).X
    assert (plain != rotated).any(axis=0).sum() == mixed
    np.testing.assert_allclose(rotated @ rotated.T, plain @ plain.T, atol=1e-3)


def test_the_trees_of_a_forest_share_one_feature():
    paths = SyntheticTree(tasks=8, trees=2).paths()
    assert {feature for path in paths[:4] for feature in path} & {f for path in paths[4:] for f in path} == {
        0
    }


def test_keep_takes_tasks_tree_by_tree_and_leaves_their_rows_alone():
    whole, kept = (
        SyntheticTree(tasks=8, trees=2).draw(0, 3),
        SyntheticTree(tasks=8, trees=2, keep=4).draw(0, 3),
    )
    assert np.array_equal(kept.X, whole.X[whole.task < 4])


@pytest.mark.parametrize(
    "settings", [{"tasks": 0}, {"rotate": 1.5}, {"noise_features": -1}, {"trees": 101}, {"keep": 0}]
)
def test_bad_parameters_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        SyntheticTree(**settings)
