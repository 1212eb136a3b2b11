# /// script
# requires-python = ">=3.13,<3.15"
# dependencies = [
#     "sed-eval==0.2.1",
#     "dcase-util==0.2.20",
#     "psds-eval==0.5.3",
#     "numpy<2.4",
#     "pandas<3",
#     "setuptools<81",
# ]
# ///
"""Scores cases with sed_eval and psds_eval: a JSON list in on standard input, and one out.

`uv run --script` gives this an environment of its own, because the two cannot share medsys's.
sed_eval has no wheel and needs `pkg_resources`; psds_eval needs an older NumPy and pandas.
"""

import json
import sys
import warnings

import pandas as pd
from psds_eval import PSDSEval
from sed_eval.sound_event import EventBasedMetrics, SegmentBasedMetrics

COLUMNS = ["filename", "event_label", "onset", "offset", "score"]
# psds_eval leaves it to rounding whether 0.07 s is 70% of 0.1 s. In medsys it is.
CRITERION = 0.7 - 1e-9


def f_measures(metrics, detections, truth):
    """Return the overall F-measure and each event's."""
    for path in {*detections.filename, *truth.filename}:
        metrics.evaluate(
            *(table[table.filename == path].to_dict("records") for table in (truth, detections))
        )
    return {"all": metrics.overall_f_measure()["f_measure"]} | {
        event: metrics.class_wise_f_measure(event)["f_measure"]
        for event in metrics.event_label_list
    }


def scenario_1(detections, truth, durations_s):
    """Return the overall PSDS, and the normalised area under each event's curve."""
    metadata = pd.DataFrame(durations_s.items(), columns=["filename", "duration"])
    evaluator = PSDSEval(CRITERION, CRITERION, ground_truth=truth, metadata=metadata)
    for threshold in detections.score.unique():
        evaluator.add_operating_point(detections[detections.score >= threshold])
    curves, _, _ = evaluator.psd_roc_curves(alpha_ct=0)
    areas = [evaluator._auc(curves.xp, rates, max_x=100) / 100 for rates in curves.yp]
    per_event = dict(zip(sorted(set(truth.event_label)), areas, strict=True))
    if len(areas) == 1:  # psds() would average over no other events, and give 0
        return {"all": areas[0]} | per_event
    return {"all": evaluator.psds(alpha_ct=0, alpha_st=1, max_efpr=100).value} | per_event


def score(case):
    detections, truth = (pd.DataFrame(case[key], columns=COLUMNS) for key in ("found", "true"))
    events = sorted(set(truth.event_label))
    onsets = EventBasedMetrics(events, evaluate_offset=False, t_collar=case["collar_s"])
    segments = SegmentBasedMetrics(events, time_resolution=case["segment_length_s"])
    return {
        "onset_f1": f_measures(onsets, detections, truth),
        "segment_f1": f_measures(segments, detections, truth),
        "psds": scenario_1(detections, truth, case["durations_s"]),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # deprecations within the references
    json.dump([score(case) for case in json.load(sys.stdin)], sys.stdout)
