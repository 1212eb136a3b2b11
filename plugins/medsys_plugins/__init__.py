"""The built-in parts. They register like any other plugin, and load when first used."""

from medsys.registry import Registry, hookimpl

# Each part is the class NameKind in the module name of its kind's package.
_PARTS = {
    "feature": (
        "features",
        [
            "color-sift",
            "transformed-color",
            "hog3d",
            "hog",
            "hsv",
            "texture",
            "motion",
            "mfcc",
            "log-mel",
            "object-bank",
            "dinov2",
            "siglip",
            "whisper",
            "mel-frames",
            "whisper-frames",
            "motion-frames",
            "onnx",
            "precomputed",
            "matrix-row",
        ],
    ),
    "encoder": ("encoders", ["bag-of-words", "pool", "fisher", "vlad"]),
    "kernel": ("kernels", ["linear", "ngd", "chi2", "intersection", "rbf", "matrix", "combined"]),
    "combiner": (
        "combiners",
        ["average", "kernel-product", "cross-validated", "mkl", "dominant-sets"],
    ),
    "classifier": ("classifiers", ["svm", "logistic", "kernel-ridge"]),
    "frame-detector": ("frame_detectors", ["tcn", "spectral-tcn"]),
    "segmenter": ("segmenters", ["semi-markov", "hysteresis"]),
    "normaliser": ("normalisers", ["platt", "z-score", "sigmoid", "min-max", "rank", "weibull"]),
    "fusion": (
        "fusion",
        [
            "calibration",
            "calibration-paper",
            "mean",
            "sum",
            "product",
            "minimum",
            "maximum",
            "geometric-mean",
            "linear-svm",
            "rbf-network",
            "mmse",
            "mfom",
            "local-expert-forest",
            "rlf",
            "grlf",
            "lcdm",
            "lp-beta",
            "logistic",
        ],
    ),
    "importer": (
        "importers",
        ["audacity", "raven", "elan", "boris", "label-studio", "cvat", "rttm", "dcase", "onsets"],
    ),
}

# The core names no part. Where a config names none either, these serve.
_ROLES = {
    "encoder": {"name": "pool"},  # it must learn nothing
    "kernel": {"name": "rbf"},
    "text feature": {"name": "siglip"},
    "text encoder": {"name": "pool", "statistics": ["mean"]},
    "combiner": {"name": "dominant-sets"},
    "classifier": {"name": "kernel-ridge"},
    "fusion": {"name": "calibration"},
    "segmenters": [{"name": "semi-markov"}, {"name": "hysteresis"}],
    "combined kernel": {"name": "combined"},
    "combined classifier": {"name": "svm"},
    # With no held-out score to learn weights from, raw margins are averaged: a detector that sees
    # little gives margins that vary little.
    "unweighted fusion": {"name": "mean", "normaliser": None},
    # The presets have this view, so that their clips' vectors are in the cache.
    "band feature": {"name": "log-mel"},
    "band encoder": {"name": "pool", "unit": True},
}


@hookimpl
def medsys_register(registry: Registry) -> None:
    registry.roles |= _ROLES
    for kind, (package, names) in _PARTS.items():
        for name in names:
            cls = "".join(word.capitalize() for word in f"{name}-{kind}".split("-"))
            registry.add(kind, name, f"{__name__}.{package}.{name.replace('-', '_')}:{cls}")
