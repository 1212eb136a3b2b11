"""Presets, files that extend them, `--set`, and mistakes in each."""

import numpy as np
import pytest
from storage.fuzzing import damaged_config, outcome

from medsys.config import load_config, presets
from medsys.errors import MedsysError

BASE = """
[detectors.a]
feature = { name = "mfcc" }
encoder = { name = "bag-of-words", words = 8 }
classifier = { name = "svm", kernel = "chi2" }
[detectors.b]
feature = "log-mel"
[detectors.both]
views = ["a", { feature = "log-mel", kernel = "linear" }]
"""


@pytest.fixture
def base(tmp_path):
    (tmp_path / "base.toml").write_text(BASE)
    return tmp_path / "base.toml"


@pytest.mark.parametrize("name", presets())
def test_every_preset_loads(name):
    assert load_config(name).detectors


def test_a_file_and_settings_change_only_what_they_name(base):
    own = base.with_name("own.toml")
    text = '\ufeffextends = "base.toml"\r\ndetectors.b = false\r\ndetectors.a.encoder.words = 16'
    own.write_text(text, encoding="utf-8", newline="")
    config = load_config(own, ["detectors.a.classifier.kernel=linear", "fusion=mean"])
    assert list(config.detectors) == ["a", "both"]
    assert config.views["a"].encoder == {"name": "bag-of-words", "words": 16}
    assert config.detectors["a"].classifier == {"name": "svm", "kernel": {"name": "linear"}}
    assert config.fusion == {"name": "mean"}
    assert load_config(own, ["detectors.a.encoder=pool"]).views["a"].encoder == {"name": "pool"}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("fusion", "takes KEY=VALUE"),
        ("fusion=maen", "did you mean mean"),
        ("detector.a=false", "did you mean detectors"),
        ("detectors.boht=false", "did you mean both"),
        ("detectors.a.encoder.word=8", "did you mean words"),
        ("detectors.a.encoder.words=0", "words cannot be 0"),
        ("detectors.a.enabled=False", "must be true or false"),
        ("detectors.both.encoder=pool", "an encoder goes with a feature"),
        ('detectors.both.views=["both"]', "needs a feature"),
        ("a." * 5000 + "b=1", "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(base, setting, cause):
    with pytest.raises(MedsysError, match=cause):
        load_config(base, [setting])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'extends = "base.toml"', "extends itself"),
        (b'extends = "absent.toml"', "absent.toml: no such config file"),
        (BASE.encode("utf-16"), "save it as UTF-8"),
        (b"[detectors", "not valid TOML"),
    ],
)
def test_a_bad_file_is_named(base, content, cause):
    base.write_bytes(content)
    with pytest.raises(MedsysError, match=cause):
        load_config(base)


def test_a_damaged_config_gives_a_clear_error(base):
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(400):
        base.write_bytes(damaged_config(BASE, random))
        outcomes.add(outcome(lambda: load_config(base)))
    assert outcomes == {"refused", "used"}
