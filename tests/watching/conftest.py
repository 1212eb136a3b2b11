import pytest
from searching.samples import write_tones

import medsys

STARTS = [3, 9.5, 19.4, 24, 29.6, 38, 44, 49.9, 56]


@pytest.fixture(scope="package")
def folder(tmp_path_factory):
    """Recordings of tones, and a model of frames that finds them."""
    folder, rows = tmp_path_factory.mktemp("watching"), ["path,label,start,end"]
    for seed in range(4):
        write_tones(folder / f"{seed}.wav", 60, [(at, at + 0.8, 900) for at in STARTS], seed=seed)
        rows += [f"{seed}.wav,tone,{at},{at + 0.8}" for at in STARTS if seed]
    (folder / "labels.csv").write_text("\n".join(rows))
    model = medsys.train(
        folder / "labels.csv", "offline", settings={"draft": True}, complete=True, jobs=1
    )
    model.save(folder / "model")
    return folder


@pytest.fixture(scope="package")
def expected(folder):
    rows = medsys.locate(folder / "model", folder / "0.wav", jobs=1)
    assert len(rows) == len(STARTS)
    return [(row.start, row.end) for row in rows]
