import pytest
from running.harness import make_data

import medsys


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A folder with clips/, config.toml, model.medsys and that model's detections.csv."""
    folder = make_data(tmp_path_factory.mktemp("trained"))
    model = medsys.train(folder / "clips", folder / "config.toml", jobs=1)
    model.save(folder / "model.medsys")
    model.detect(folder / "clips", jobs=1).write_csv(folder / "detections.csv")
    return folder
