import pytest

from medsys.errors import UsageError
from medsys.retrieval.store import Store
from medsys.review.manifests import export_marks
from medsys.review.marks import Edit, Mark
from medsys.review.session import ReviewSession


@pytest.mark.parametrize("name", ["dog;owl", "dog|owl"])
def test_a_name_that_a_manifest_would_split_is_refused(index_file, tmp_path, name):
    with Store(index_file) as store:
        session, [file] = ReviewSession(store), store.files("duration_s > 30")
        with pytest.raises(UsageError, match="cannot hold"):
            session.mark(name, file.id, 10, 14, "right")
        old = Mark(name, file.id, 10, 14, "right", file.digest)  # as format 1 allowed
        session.marks.apply(Edit(add=[old]))
        with pytest.raises(UsageError, match="rename dog"):
            export_marks(store, session.marks, tmp_path / "marks.csv")
        session.marks.rename(name, "dog or owl")
        export_marks(store, session.marks, tmp_path / "marks.csv")
    assert "dog or owl" in (tmp_path / "marks.csv").read_text()
