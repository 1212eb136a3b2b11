import csv
import io
import json
import logging
import shutil
import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import medsys
from medsys.data.tables import write_table
from medsys.errors import MedsysError

SPY = """
import numpy as np
import medsys

class Spy(medsys.Feature):
    def __init__(self, diary: str = ""):
        self.diary = diary
    need = medsys.SoundNeed(8000)
    def describe(self, sound):
        with open(self.diary, "a") as file:
            file.write("x")
        spectra = np.abs(np.fft.rfft(sound.samples[:12800].reshape(100, -1)))[:, ::4]
        return medsys.Descriptors(np.float32(spectra), np.arange(100) / 62.5)

@medsys.hookimpl
def medsys_register(registry):
    registry.add("feature", "spy", Spy)
"""


def cli(*arguments, status=0):
    command = [sys.executable, "-m", "medsys", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def scores(detections):
    return {(row.path, row.event): row.score for row in detections}


def manifest(folder, rows, header=("path", "label")):
    write_table(folder / "data.csv", header, [[str(cell) for cell in row] for row in rows])
    return folder / "data.csv"


def labelled(clips):
    return [(path, path.parent.name) for path in sorted(clips.glob("*/*.mp4"))]


def test_fusion_beats_each_detector_and_is_measured_as_scikit_learn_would(clips, small):
    result = medsys.evaluate(clips, small)
    assert result["mean_auc"] > max(one["mean_auc"] for one in result["detectors"].values()) + 0.08
    assert np.sum(result["confusion"]["counts"]) == 32
    for key, measure in (("mean_auc", roc_auc_score), ("map", average_precision_score)):
        by_fold = [measure(trial.tested.truth, trial.fused) for trial in result.trials]
        assert result[key] == pytest.approx(np.mean(by_fold))
    for trial in result.trials:
        tested = {source.digest for source in trial.tested.sources}
        assert tested.isdisjoint(trial.model.training_files)


def test_shuffled_labels_teach_nothing(clips, small, tmp_path):
    paths, labels = zip(*labelled(clips), strict=True)
    aucs = []
    for seed in range(3):
        shuffled = np.random.default_rng(seed).permutation(labels)
        data = manifest(tmp_path, zip(paths, shuffled, strict=True))
        aucs.append(medsys.evaluate(data, small, settings=["fusion=mean"])["mean_auc"])
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.13)


def test_a_saved_model_scores_the_same_in_a_new_process(model, clips, tmp_path):
    model.save(tmp_path / "m.medsys")
    output = cli("detect", tmp_path / "m.medsys", clips, "--cache", tmp_path / "cold").stdout
    rows = list(csv.DictReader(io.StringIO(output)))
    assert list(rows[0]) == ["path", "event", "score", "probability", "detected"]
    found = {(row["path"], row["event"]): float(row["score"]) for row in rows}
    assert found == scores(model.detect(clips))


def test_a_score_does_not_depend_on_the_batch(model, clips):
    together = scores(model.detect(clips))
    for pair, score in scores(model.detect(clips / "roll-beep" / "3.mp4")).items():
        assert score == pytest.approx(together[pair], abs=1e-4)


def test_the_model_is_the_same_for_any_jobs(clips, small, tmp_path):
    for jobs in (1, 3):
        medsys.train(clips, small, jobs=jobs, cache=tmp_path / f"{jobs}").save(
            tmp_path / f"{jobs}.m"
        )
    assert (tmp_path / "1.m").read_bytes() == (tmp_path / "3.m").read_bytes()


def test_files_are_decoded_twice_to_train_once_to_detect_and_never_for_a_new_classifier(
    clips, tmp_path, known
):
    (tmp_path / "spy.py").write_text(SPY)
    medsys.use_plugin(tmp_path / "spy.py")
    diary, clips = tmp_path / "diary", shutil.copytree(clips, tmp_path / "clips")
    (clips / "roll-beep").rename(clips / "background")  # or made-up blanks are described too
    view = {"feature": {"name": "spy", "diary": str(diary)}, "encoder": "bag-of-words"}
    config = {"detectors": {"spy": view}, "fusion": "mean"}
    medsys.evaluate(clips, config, cache=tmp_path / "folds")
    assert len(diary.read_text()) <= 3 * 32  # to find related files, and for all five folds
    diary.unlink()
    medsys.train(clips, config)
    assert len(diary.read_text()) == 2 * 32
    changes = ["detectors.spy.classifier=logistic", "fusion=maximum"]
    trained = medsys.train(clips, config, settings=changes)
    assert len(diary.read_text()) == 2 * 32
    trained.detect(clips, cache=tmp_path / "cold")
    assert len(diary.read_text()) == 3 * 32


def test_an_unreadable_file_is_named_and_the_run_goes_on(clips, small, tmp_path):
    data = shutil.copytree(clips, tmp_path / "clips")
    (data / "roll-beep" / "broken.mp4").write_text("not a film")
    done = cli("train", data, "-o", tmp_path / "m.medsys", "--config", small, status=3)
    assert "broken.mp4: skipped: not a known media format" in done.stderr
    assert "What the model relies on" in done.stdout
    facts = json.loads(cli("inspect", tmp_path / "m.medsys", "--json").stdout)
    assert facts["training_files"] == 32
    assert facts["detectors"]["motion"]["classifier"]["name"] == "svm"


@pytest.mark.parametrize(
    ("setting", "advice"),
    [
        ("detectors.motion.classifier.kernel=liner", "did you mean linear"),
        ("detectors.motion.encoder.word=5", "did you mean words"),
        ("detectors.motoin.enabled=false", "did you mean motion"),
        ("detectors.motion.encoder.words=-1", "greater than 0"),
    ],
)
def test_a_wrong_setting_gets_advice(clips, small, setting, advice):
    with pytest.raises(MedsysError, match=advice):
        medsys.train(clips, small, settings=[setting])


def test_one_example_per_event_trains_but_cannot_be_evaluated(clips, small, tmp_path):
    data = manifest(tmp_path, labelled(clips)[::8])
    trained = medsys.train(data, small)
    assert trained.quality is None
    assert medsys.evaluate(clips, model=trained)["mean_auc"] > 0.75
    with pytest.raises(MedsysError, match="needs at least 2"):
        medsys.evaluate(data, small)


def test_a_model_is_not_measured_on_its_training_files(model, clips):
    with pytest.raises(MedsysError, match="trained on all of these files"):
        medsys.evaluate(clips, model=model)


def test_a_group_may_not_span_folds(clips, small, tmp_path):
    rows = [(path, label, path.stem, at % 3) for at, (path, label) in enumerate(labelled(clips))]
    with pytest.raises(MedsysError, match="a group must stay in one"):
        medsys.evaluate(manifest(tmp_path, rows, ("path", "label", "group", "fold")), small)


def test_training_warns_of_what_ruins_projects(clips, small, tmp_path, caplog):
    data = shutil.copytree(clips, tmp_path / "clips")
    shutil.copy(data / "roll-beep" / "0.mp4", data / "roll-rattle" / "copy.mp4")
    for number in range(1, 5):
        original = (data / "roll-beep" / f"{number}.mp4").read_bytes()
        (data / "roll-beep" / f"near{number}.mp4").write_bytes(original + b"\0\0\0\x08free")
    for path in sorted(data.glob("bounce-beep/*"))[3:]:
        path.unlink()
    with caplog.at_level(logging.INFO):
        medsys.train(data, small, settings=["fusion=mean"])
    assert "the same file is under different labels" in caplog.text
    assert "so they stay together in folds" in caplog.text
    assert "bounce-beep (3)" in caplog.text


def test_configs_fusions_and_combiners_are_compared_on_the_same_folds(clips, small, tmp_path):
    other = tmp_path / "other.toml"
    other.write_text(f"extends = {json.dumps(str(small))}\ndetectors.sound = false\n")
    compared = ["--compare", "mean,dominant-sets", "--scores", tmp_path / "scores.csv"]
    done = cli("evaluate", clips, "--config", small, "--config", other, "--json", *compared)
    result = json.loads(done.stdout)
    assert set(result["fusions"]) == {"calibration", "mean", "dominant-sets"}
    both, motion_only = result["configs"].values()
    assert both["detectors"]["motion"] == motion_only["detectors"]["motion"]
    assert motion_only["gap"]["interval"][1] < 0
    again = medsys.compare_on_table(tmp_path / "scores.csv", "mean")["detectors"]
    assert again["sound"]["mean_auc"] == pytest.approx(result["detectors"]["sound"]["mean_auc"])


def test_a_combined_detector_joins_the_single_ones(clips, small, tmp_path):
    double = medsys.train(clips, small, settings=['detectors.both.views=["motion", "sound"]'])
    double.save(tmp_path / "m.medsys")
    loaded = medsys.load(tmp_path / "m.medsys")
    assert list(loaded.detectors) == ["motion", "sound", "both"]
    assert double.quality["accuracy"] > 0.9
    assert scores(loaded.detect(clips)) == pytest.approx(scores(double.detect(clips)), abs=1e-4)


def test_features_written_by_one_run_train_another(clips, small, tmp_path):
    cli("features", clips, "-o", tmp_path / "f.npz", "--config", small)
    with np.load(tmp_path / "f.npz") as stored:
        alone = medsys.features(stored["paths"][5:6].tolist(), config=small, cache=tmp_path / "c")
        np.testing.assert_array_equal(alone.views["motion"][0], stored["motion"][5])
    view = {"feature": {"name": "precomputed", "file": str(tmp_path / "f.npz"), "key": "sound"}}
    direct = medsys.evaluate(clips, small, settings=["detectors.motion=false"])
    looked_up = medsys.evaluate(clips, {"detectors": {"sound": view}})
    assert looked_up["mean_auc"] == pytest.approx(direct["mean_auc"], abs=0.06)


def test_top_keeps_each_events_best_files(model, clips):
    everything = scores(model.detect(clips))
    for event in model.events:
        best = sorted((score for (_, own), score in everything.items() if own == event))[:-3:-1]
        assert [row.score for row in model.detect(clips, top=2) if row.event == event] == best


def test_an_input_is_never_overwritten(model, clips, tmp_path):
    model.save(path := tmp_path / "m.medsys")
    assert "not overwritten" in cli("detect", path, clips, "-o", path, status=2).stderr
    assert medsys.load(path).events == model.events
