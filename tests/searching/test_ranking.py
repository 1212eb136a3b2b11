from itertools import combinations

import numpy as np
import pytest
from searching.samples import add_vectors, made_up_store
from sklearn.metrics import average_precision_score

from medsys.contracts.tracks import Interval
from medsys.retrieval import finder, simhash
from medsys.retrieval.finder import Finder, Moment, Query
from medsys.retrieval.layout import hash_features
from medsys.retrieval.relevance import relevance
from medsys.retrieval.simhash import SimHashes, refresh
from medsys.retrieval.whitening import Whitening, unit

ONE = np.array([True])


@pytest.fixture
def store(tmp_path):
    with made_up_store(tmp_path / "index") as store:
        yield store


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, 2, 32)).astype(np.float32)


def test_packing_keeps_any_scale_and_missing_views(store):
    vectors = noise(4) * np.float32([1e-12, 1e12])[:, None]
    vectors[1, 0], vectors[2, 1] = np.nan, 0
    spans_s, back = store.layout.unpack([store.layout.pack((1.5, 4), one) for one in vectors])
    assert spans_s.tolist() == [[1.5, 4]] * 4
    np.testing.assert_allclose(back, vectors, rtol=1e-3)


def test_folding_keeps_distances():
    wide = np.random.default_rng(0).random((20, 3001), np.float32)
    wide[:10] += 1
    before, after = (np.linalg.norm(x[1:] - x[0], axis=1) for x in (wide, hash_features(wide, 400)))
    np.testing.assert_allclose(after, before, rtol=0.15)


def test_a_common_mean_and_a_loud_column_do_not_decide():
    vectors = noise(200)
    vectors[:100, :, 1:9] += 3
    vectors[:, :, 0] *= 100
    vectors += 500
    embedded = Whitening.fit([vectors[:50], vectors[50:]], 2, 32).embed(vectors).reshape(200, -1)
    assert average_precision_score(np.arange(200) < 100, embedded @ embedded[:3].sum(0)) > 0.95


def test_the_graph_follows_a_curve_where_the_cosine_does_not():
    angles = np.tile(np.linspace(0, 1.2, 60), 2)
    points = unit(np.column_stack([np.cos(angles), np.sin(angles), np.repeat([0, 0.3], 60)]))
    same = np.arange(120) < 60
    scores, _ = relevance(points[:1], ONE, points)
    plain = average_precision_score(same, points @ points[0])
    assert average_precision_score(same, scores) > plain + 0.1


def test_each_occurrence_is_one_hit_that_covers_it(store):
    vectors, event = noise(300), 4 * noise(1, seed=1)
    vectors[40:46] += event
    vectors[200] += event[0]
    add_vectors(store, "long", vectors)
    hits = [moment for moment, _ in Finder(store).rank(Query(event, ONE), 1000)]
    assert set(hits[:2]) == {Moment("long", Interval(40, 48)), Moment("long", Interval(200, 203))}
    assert not any(
        a.interval.start_s < b.interval.end_s and b.interval.start_s < a.interval.end_s
        for a, b in combinations(hits, 2)
    )
    rest = Finder(store).rank(Query(event, ONE), 1, without=[Moment("long", Interval(39, 49))])
    assert rest[0][0] == Moment("long", Interval(200, 203))


def test_sketches_find_a_rare_event_and_top_goes_past_the_shortlist(store, monkeypatch):
    monkeypatch.setattr(finder, "_WINDOWS_AT_ONCE", 50)
    monkeypatch.setattr(simhash, "_SCANNED_AT_ONCE", 700)
    vectors, event = noise(3000), 1.5 * noise(1, seed=1)
    vectors[[5, 1500, 2990]] += event
    add_vectors(store, "long", vectors)
    assert {m.interval.start_s for m, _ in Finder(store).rank(Query(event, ONE), 3)} == {
        5,
        1500,
        2990,
    }
    scores = [score for _, score in Finder(store).rank(Query(event, ONE), 400)]
    assert len(scores) == 400
    assert scores == sorted(scores, reverse=True)


def test_unlike_lowers_what_resembles_it(store):
    shared, wanted, unwanted = 2 * noise(3, seed=1)
    groups = {"wanted": shared + wanted / 2, "unwanted": shared + unwanted / 2, "other": 0}
    for seed, (name, centre) in enumerate(groups.items()):
        for number, vector in enumerate(noise(8 if name != "other" else 60, seed + 2) + centre):
            add_vectors(store, f"{name} {number}", vector[None])

    def unwanted_score(examples, right):
        hits = Finder(store).rank(Query(np.array(examples), np.array(right)), 100)
        return np.mean([score for m, score in hits if m.digest.startswith("unwanted")])

    before = unwanted_score([groups["wanted"]], [True])
    assert unwanted_score([groups["wanted"], groups["unwanted"]], [True, False]) < before / 2


def test_only_windows_that_share_a_view_are_ranked(store):
    vectors = noise(3)
    vectors[0, 0] = vectors[1, 1] = np.nan
    for name, vector in zip(("heard", "seen", "both"), vectors, strict=True):
        add_vectors(store, name, vector[None])
    assert [m.digest for m, _ in Finder(store).rank(Query(vectors[:1], ONE), 9)] == [
        "heard",
        "both",
    ]


def test_a_lone_window_and_equal_windows_can_be_found(store):
    for count in (1, 2):
        add_vectors(store, f"same {count}", noise(1))
        scores = [score for _, score in Finder(store).rank(Query(noise(1), ONE), 9)]
        assert len(scores) == count
        assert min(scores) > 0.5


def test_saved_sketches_equal_fresh_ones_and_an_open_finder_sees_new_files(store, monkeypatch):
    monkeypatch.setattr(simhash, "_WINDOWS_PER_COMMIT", 30)
    for number in range(5):
        add_vectors(store, str(number), noise(20, number))
    opened = Finder(store)
    add_vectors(store, "new", noise(20, seed=9))
    example = noise(20, seed=9)[7:8]
    fresh = opened.rank(Query(example, ONE), 5)
    refresh(store)
    assert store.database.rows("SELECT count(*) FROM sketches") == [(6,)]
    assert fresh == Finder(store).rank(Query(example, ONE), 5)
    assert fresh[0][0] == Moment("new", Interval(7, 10))


def test_a_large_index_is_fitted_again_only_after_much_growth(store, monkeypatch):
    monkeypatch.setattr(simhash, "_SAMPLE", 50)
    centres = []
    for number, rows in enumerate((100, 10, 100)):
        add_vectors(store, str(number), noise(rows, number) + number)
        refresh(store)
        centres.append(SimHashes(store).whitening.centres.mean())
    assert centres[0] == centres[1] < centres[2] - 0.5
