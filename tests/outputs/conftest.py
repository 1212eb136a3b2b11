import os
import shutil

import pytest
from locating.footage import TINY, WINDOWS, annotated, regular, write_manifest, write_sound

import medsys


@pytest.fixture(scope="package")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    manifest = write_manifest(folder / "train.csv", annotated(folder, "day.wav", regular(12), 150))
    medsys.train(manifest, TINY, complete=True, jobs=1).save(folder / "m.medsys")
    write_sound(folder / "rec" / "dawn.wav", 20, [("low", 4, 6)], seed=1)
    write_sound(folder / "rec" / "dusk.wav", 20, seed=2)
    shutil.copy(folder / "rec" / "dusk.wav", folder / "odd.dat")
    medsys.index(folder / "rec", folder / "a.index", config=WINDOWS, jobs=1)
    rows = [(f"f{n}", n % 2, n % 2 + n % 7 / 5, n % 5) for n in range(40)]
    write_manifest(folder / "scores.csv", rows, "id,label,first,second")
    medsys.train_fusion(folder / "scores.csv", "mean").save(folder / "f.fusion")
    write_manifest(folder / "found.csv", ["ax11", "bx00"], "id,event,score,detected")
    write_manifest(folder / "truth.csv", [("a", "x"), ("b", "")], "id,label")
    for name in ("my.toml", "my.conf"):
        (folder / name).write_text('extends = "offline"\n')
    return folder


@pytest.fixture
def here(originals, tmp_path, monkeypatch):
    """A user's folder of recordings, tables, a model, a fusion, an index and configs."""
    monkeypatch.chdir(shutil.copytree(originals, tmp_path / "here"))
    return tmp_path / "here"


@pytest.fixture
def hold(monkeypatch):
    """Make renaming onto some names fail, as it does on Windows while Excel has them open."""

    def hold(*names):
        def replace(source, target, real=os.replace):
            if os.path.basename(target) in names:  # noqa: PTH119
                raise PermissionError(13, "Access is denied", str(source))
            real(source, target)

        monkeypatch.setattr(os, "replace", replace)

    return hold
