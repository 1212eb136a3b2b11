import pytest

from medsys.errors import UsageError
from medsys.retrieval.store import Store
from medsys.review.session import ReviewSession


@pytest.mark.parametrize("name", ["dog;owl", "dog|owl"])
def test_a_name_that_a_manifest_would_split_is_refused(index_file, tmp_path, name):
    with Store(index_file) as store:
        session, [file] = ReviewSession(store), store.files("duration_s > 30")
        with pytest.raises(UsageError, match="cannot hold"):
            session.mark(name, file.id, 10, 14, True)
        session.marks.set(name, file, 10, 14, True)  # as an earlier medsys allowed
        with pytest.raises(UsageError, match="rename dog"):
            session.marks.export(tmp_path / "marks.csv")
        session.marks.rename(name, "dog or owl")
        session.marks.export(tmp_path / "marks.csv")
    assert "dog or owl" in (tmp_path / "marks.csv").read_text()
