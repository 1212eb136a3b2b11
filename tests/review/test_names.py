import pytest

from medsys.errors import UsageError
from medsys.retrieval.store import Store
from medsys.review.desk import Desk


@pytest.mark.parametrize("name", ["dog;owl", "dog|owl"])
def test_a_name_that_a_manifest_would_split_is_refused(index_file, tmp_path, name):
    with Store(index_file) as store:
        desk, [file] = Desk(store), store.files("duration_s > 30")
        with pytest.raises(UsageError, match="cannot hold"):
            desk.mark(name, file.id, 10, 14, True)
        desk.marks.set(name, file, 10, 14, True)  # as an earlier medsys allowed
        with pytest.raises(UsageError, match="rename dog"):
            desk.marks.export(tmp_path / "marks.csv")
        desk.marks.rename(name, "dog or owl")
        desk.marks.export(tmp_path / "marks.csv")
    assert "dog or owl" in (tmp_path / "marks.csv").read_text()
