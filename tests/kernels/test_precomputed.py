import numpy as np
import pytest
from scipy.io import savemat
from scipy.spatial.distance import cdist

from medsys.errors import MedsysError
from medsys.registry import create
from medsys.storage import archive

POINTS = np.random.default_rng(0).normal(size=(20, 3))
DISTANCES = cdist(POINTS, POINTS)
NUMBERS = np.arange(20, dtype=np.float32)[:, None]


def test_vectors_are_found_by_path_relative_to_their_file(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    file = tmp_path / "real" / "vectors.npz"
    paths = ["a.mp4", "../b.mp4", str(tmp_path / "c.mp4")]
    np.savez(file, paths=paths, colour=[[1, 2], [3, 4], [np.nan] * 2], sound=np.eye(3))
    feature = create("feature", "precomputed", file=str(file), key="colour")
    assert feature.vector(tmp_path / "link" / "a.mp4").tolist() == [1, 2]
    file.unlink()  # it is read once
    assert feature.vector(tmp_path / "b.mp4").tolist() == [3, 4]
    assert feature.vector(tmp_path / "c.mp4") is None
    assert feature.vector(tmp_path / "a.mp4") is None


def test_a_table_gives_its_numbers_but_never_its_labels(tmp_path):
    file = tmp_path / "vectors.csv"
    file.write_text(",path,Label,fold,x1,x2,y\n0,a.wav,1,3,0.5,2,7\n1,b.wav,0,4,,,\n")
    feature = create("feature", "precomputed", file=str(file))
    assert feature.vector(tmp_path / "a.wav").tolist() == [0.5, 2, 7]
    assert feature.vector(tmp_path / "b.wav") is None
    chosen = create("feature", "precomputed", file=str(file), key="x")
    assert chosen.vector(tmp_path / "a.wav").tolist() == [0.5, 2]


def test_columns_count_by_their_names_wherever_they_stand(tmp_path):
    (file := tmp_path / "vectors.csv").write_text("x10,X1,path,x2\n10,1,a.wav,2\n")
    feature = create("feature", "precomputed", file=str(file))
    assert feature.vector(tmp_path / "a.wav").tolist() == [1, 2, 10]


def test_a_table_from_r_on_windows_and_one_with_no_rows(tmp_path):
    file = tmp_path / "vectors.csv"
    file.write_text("...1,path,present,x\n1,clips\\a.wav,1,0.5\n")
    feature = create("feature", "precomputed", file=str(file))
    assert feature.vector(tmp_path / "clips" / "a.wav").tolist() == [0.5]
    file.write_text("path,x\n")
    with pytest.raises(MedsysError, match="lists no paths"):
        create("feature", "precomputed", file=str(file)).vector(tmp_path / "a.wav")


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"paths": ["a"], "x": [[1]], "y": [[1]]}, "set key to one of its arrays: x, y"),
        ({"paths": ["a", "./a"], "x": [[1], [2]]}, "listed twice"),
        ({"paths": ["a"], "x": [[1], [2]]}, "one for each"),
        ({"paths": ["a"], "x": [[1, np.nan]]}, "partly missing"),
        ({"paths": ["a"], "x": [[1e99]]}, "infinite"),
        ({"paths": ["a"], "x": [1]}, "matrix of numbers"),
        ({"paths": np.array(["a"], object), "x": [[1]]}, "not a readable"),
        ({"x": [[1]]}, "paths"),
    ],
)
def test_bad_vector_files_are_named_with_the_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "v.npz", **arrays)
    with pytest.raises(MedsysError, match=f"v.npz.*{cause}"):
        create("feature", "precomputed", file=str(tmp_path / "v.npz")).vector(tmp_path / "a")


def test_rows_are_numbered_in_the_order_listed(tmp_path):
    (tmp_path / "items.csv").write_text("path\nz.jpg\na.jpg\n")
    feature = create("feature", "matrix-row", file=str(tmp_path / "items.csv"))
    assert feature.vector(tmp_path / "a.jpg").tolist() == [1]
    assert feature.vector(tmp_path / "b.jpg") is None


def test_distances_are_scaled_on_the_training_items(tmp_path):
    savemat(tmp_path / "d.mat", {"D_shape": DISTANCES, "D_colour": DISTANCES**2})
    kernel = create("kernel", "matrix", file=str(tmp_path / "d.mat"), key="D_shape")
    expected = np.exp(-DISTANCES[8:, :8] / (DISTANCES[:8, :8].sum() / 56))
    np.testing.assert_allclose(kernel.fit(NUMBERS[:8])(NUMBERS[8:], NUMBERS[:8]), expected)


def test_an_indefinite_matrix_loses_only_its_negative_eigenvalues(tmp_path):
    np.save(tmp_path / "k.npy", matrix := 1 / (1 + DISTANCES**8))
    kernel = create("kernel", "matrix", file=str(tmp_path / "k.npy")).fit(NUMBERS)
    values = np.linalg.eigvalsh(matrix)
    assert values[0] < -0.01
    np.testing.assert_allclose(
        np.linalg.eigvalsh(kernel(NUMBERS, NUMBERS)), values.clip(0), atol=1e-9
    )


def test_a_saved_model_reads_the_matrix_again_and_notices_a_change(tmp_path):
    np.save(tmp_path / "k.npy", POINTS @ POINTS.T)
    y = POINTS[:, 0] > 0
    kernel = {"name": "matrix", "file": str(tmp_path / "k.npy")}
    archive.save(
        tmp_path / "m", "test", create("classifier", "svm", kernel=kernel, C=1).fit(NUMBERS, y)
    )
    expected = create("classifier", "svm", kernel="linear", C=1).fit(POINTS, y)
    scores = archive.load(tmp_path / "m", "test").decision_function(NUMBERS)
    np.testing.assert_allclose(scores, expected.decision_function(POINTS), atol=0.01)
    np.save(tmp_path / "k.npy", np.eye(20))
    with pytest.raises(MedsysError, match="changed since training"):
        archive.load(tmp_path / "m", "test").decision_function(NUMBERS)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.ones((20, 3)), "not square"),
        (np.triu(DISTANCES), "not symmetric"),
        (-DISTANCES, "negative"),
        (DISTANCES * np.nan, "NaN"),
        (DISTANCES[:5, :5], "has 5 rows"),
        (DISTANCES.astype(object), "not a readable"),
    ],
)
def test_bad_matrices_are_named_with_the_cause(tmp_path, matrix, cause):
    np.save(tmp_path / "m.npy", matrix)
    with pytest.raises(MedsysError, match=f"m.npy.*{cause}"):
        create("kernel", "matrix", file=str(tmp_path / "m.npy")).fit(NUMBERS)


@pytest.mark.parametrize("content", [None, b"", b"plain text", b"PK\3\4" + b"x" * 300])
@pytest.mark.parametrize("name", ["m.npy", "m.mat"])
def test_unreadable_files_are_named(tmp_path, name, content):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(MedsysError, match=name):
        create("kernel", "matrix", file=str(tmp_path / name)).fit(NUMBERS)
