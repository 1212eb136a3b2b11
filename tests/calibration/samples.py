"""Gaussian detectors, whose best fusion is known."""

import numpy as np

STRENGTHS = (2.0, 1.2, 0.8)


def binary(seed, items, strengths=STRENGTHS, share=0.2):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(items) < round(share * items)).astype(int)
    return rng.normal(size=(items, len(strengths))) + np.outer(y, strengths), y


def events(seed, items, strengths=STRENGTHS, n_events=4):
    y = np.eye(n_events, dtype=int)[np.arange(items) % n_events]
    noise = np.random.default_rng(seed).normal(size=(items, n_events, len(strengths)))
    return noise + y[..., None] * strengths, y


# How far below the positives each kind of negative lies on each detector.
KINDS = np.array([[5.0, 0, 0], [0, 3, 3]])


def two_kinds(seed, items):
    """Return scores, labels and true log-odds; a third are positive, and a third of each kind."""
    kind = np.arange(items) % 3
    scores = np.random.default_rng(seed).normal(size=(items, 3)) - np.r_[KINDS, [[0, 0, 0]]][kind]
    against_each = scores @ KINDS.T + (KINDS**2).sum(axis=1) / 2
    return scores, (kind == 2).astype(int), -np.logaddexp.reduce(-against_each, axis=1)


def true_log_ratios(scores, strengths=STRENGTHS):
    return scores @ strengths - np.dot(strengths, strengths) / 2
