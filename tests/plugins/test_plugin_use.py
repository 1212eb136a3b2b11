"""Outside parts, through registering, training, saving, loading and detecting."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import medsys
from medsys.errors import MedsysError, UsageError
from medsys.registry import PluginImportError

LEVEL = """
import numpy as np
import medsys

class Level(medsys.Feature):
    keep = True
    need = medsys.SoundNeed(8000)

    def describe(self, chunk):
        return medsys.Descriptors(np.float32([[VALUE]]), np.array([chunk.start_s]))

@medsys.hookimpl
def medsys_register(registry):
    registry.add("feature", "level", Level)
"""


class Holder:
    def fit(self, X, y):
        self.pipeline_ = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
        return self

    def decision_function(self, X):
        return self.pipeline_.decision_function(X)


class HoldsAFunction(Holder):
    def fit(self, X, y):
        self.rule_ = lambda: None
        return super().fit(X, y)


class Forgets(Holder):
    scale = 1

    def fit(self, X, y):
        self.scale = 2
        return super().fit(X, y)

    def decision_function(self, X):
        return self.scale * super().decision_function(X)


class ForgetfulKernel(medsys.Kernel):
    def fit(self, vectors, truth=None):
        self.mean = vectors.mean()
        return self

    def __call__(self, rows, columns):
        return (rows - self.mean) @ (columns - self.mean).T


class ForgetfulEncoder(medsys.Encoder):
    sample_size = 10

    def fit(self, sample):
        self.mean = sample.mean()

    def summarise(self, descriptors):
        return descriptors.values.sum(axis=0)

    def finish(self, summary):
        return summary - self.mean


def config(fusion="mean", **detector):
    return {"detectors": {"sound": {"feature": "log-mel", **detector}}, "fusion": fusion}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("classifier", "settings", "fusion"),
    [
        (SVC, {"kernel": "linear"}, LogisticRegression),
        (RandomForestClassifier, {"n_estimators": 3}, SVC),
        (MLPClassifier, {"hidden_layer_sizes": [8], "max_iter": 30}, Holder),
        (KNeighborsClassifier, {"algorithm": "brute", "n_neighbors": 3}, Holder),
        (Holder, {}, Holder),
    ],
)
def test_scikit_learn_estimators_survive_saving(
    known, clips, tmp_path, classifier, settings, fusion
):
    known.add("classifier", "theirs", classifier)
    known.add("fusion", "theirs", fusion)
    model = medsys.train(clips, config("theirs", classifier={"name": "theirs", **settings}), jobs=1)
    model.save(tmp_path / "model")
    before, after = (
        [row.score for row in one.detect(clips / "test", jobs=1)]
        for one in (model, medsys.load(tmp_path / "model"))
    )
    assert before == after and len(set(after)) > 1


def test_a_plain_estimator_fuses_items_with_missing_scores(known, clips, tmp_path):
    known.add("fusion", "theirs", LogisticRegression)
    data = shutil.copytree(clips / "train", tmp_path / "data")
    Image.new("RGB", (32, 32), "red").save(data / "roll-beep" / "photo.png")
    both = config("theirs")
    both["detectors"]["colour"] = {"feature": "hsv"}
    medsys.train(data, both, jobs=1).save(tmp_path / "model")
    found = medsys.load(tmp_path / "model").detect(
        [clips / "test", data / "roll-beep/photo.png"], jobs=1
    )
    assert len(found) == 10 and np.isfinite([row.score for row in found]).all()
    pairs = zip(found.rows[::2], found.rows[1::2], strict=True)
    best = [max(pair, key=lambda row: row.score) for pair in pairs]
    assert [row.event in row.path for row in best if row.path.endswith(".mp4")] == [True] * 4


@pytest.mark.parametrize(
    ("kind", "part", "chosen", "cause"),
    [
        ("classifier", HoldsAFunction, config(classifier="bad"), "a function cannot be saved"),
        ("classifier", HistGradientBoostingClassifier, config(classifier="bad"), "TreePredictor"),
        ("fusion", Forgets, config("bad"), "would score differently"),
        ("encoder", ForgetfulEncoder, config(encoder="bad"), "no attribute 'mean'"),
        ("kernel", ForgetfulKernel, config(classifier={"kernel": "bad"}), "no attribute 'mean'"),
    ],
)
def test_what_cannot_be_saved_is_refused_before_any_data_is_read(known, kind, part, chosen, cause):
    known.add(kind, "bad", part)
    with pytest.raises(MedsysError, match=cause):
        medsys.train("no such folder", chosen)


def test_an_edited_file_is_never_served_from_the_cache(known, clips, tmp_path):
    for value in (1, 2, 1):
        (tmp_path / "level.py").write_text(LEVEL.replace("VALUE", str(value)))
        medsys.use_plugin(tmp_path / "level.py")
        medsys.features(clips / "test", config=config(feature="level"), jobs=1).write(
            tmp_path / "out.npz"
        )
        assert np.load(tmp_path / "out.npz")["sound"][:, 0].tolist() == [value] * 4


def test_a_file_that_fails_is_named_and_the_rest_work(tmp_path, python):
    (tmp_path / "bad.py").write_text("import medsys\nimport no_such_module\n")
    (tmp_path / "good.py").write_text(LEVEL.replace("VALUE", "np.nan"))
    command = ["-m", "medsys", "plugins", "--plugin", "bad.py", "--plugin", "good.py"]
    done = python(*command, "--json", "importer")
    assert "bad.py failed to load at line 2: ModuleNotFoundError" in done.stderr
    assert json.loads(done.stdout)["importer"]["raven"]["origin"] == "medsys"
    assert "values must be finite" in python(*command, "--check", status=1).stdout


def test_a_failed_edit_leaves_no_part_and_can_be_undone(known):
    known.add_source("level.py", LEVEL)
    with pytest.raises(PluginImportError, match="SyntaxError"):
        known.add_source("level.py", LEVEL + "(")
    with pytest.raises(UsageError, match=r"level\.py, which failed to load"):
        known.load("feature", "level")
    known.add_source("level.py", LEVEL)
    assert known.load("feature", "level").keep and not known.failures


@pytest.mark.parametrize(
    ("last_line", "cause"),
    [
        ('registry.add("fusion", "mean", Level)', r"both medsys and level\.py"),
        ('registry.add("fusions", "x", Level)', "did you mean fusion"),
        ('registry.add("fusion", "a,b", Level)', "cannot name a fusion"),
        ('registry.add("fusion", "x", Level())', "not an object"),
    ],
)
def test_a_hook_that_fails_registers_nothing(known, last_line, cause):
    with pytest.raises(MedsysError, match=cause):
        known.add_source("level.py", f"{LEVEL}    {last_line}\n")
    assert "level" not in known.names("feature")


def test_a_part_that_does_not_import_costs_only_itself(known):
    known.add("fusion", "lazy", "no_such_module:Lazy")
    with pytest.raises(PluginImportError, match=r"'lazy' .* ModuleNotFoundError"):
        medsys.create("fusion", "lazy")
    assert medsys.create("fusion", "mean").normaliser == "z-score"
