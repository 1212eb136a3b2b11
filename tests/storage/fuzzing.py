"""Seeded damage to models, fusions and configs, and a judge of how medsys takes it."""

import io
import json
import re
import warnings
import zipfile

import numpy as np
from media.making import damaged

from medsys.errors import MedsysError
from medsys.storage.archive import checksum

ODD_VALUES = (None, True, -1, 0, 3, 10**12, 1.5, "", "x", [], [0], {}, {"dict": {}}, {"tuple": []})
ODD_TOML = (
    "0", "-1", "1e999", "nan", "true", "false", '""', '"\\u0000"', '"mfcc"', "[]", "[[]]", "[1]",
    '["mfcc"]', "[{}]", "{}", "{ name = 1 }", '{ name = "combined" }', "1979-05-27", "9" * 5000,
)  # fmt: skip
KEYS = (
    "name", "feature", "encoder", "kernel", "classifier", "views", "combiner", "enabled",
    "extends", "fusion", "detectors", "file",
)  # fmt: skip


def outcome(attempt):
    """Return "refused" for a clear error and "used" for none. Any other error is raised."""
    try:
        with warnings.catch_warnings(action="ignore"):
            attempt()
    except MedsysError:
        return "refused"
    return "used"


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(contents, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def sealed(contents):
    """Zip changed members with a right checksum, as a faulty writer would."""
    header = json.loads(contents["medsys.json"])
    with zipfile.ZipFile(io.BytesIO(zipped(contents))) as archive:
        header["checksum"] = checksum(header.get("content"), archive)
    return zipped(contents | {"medsys.json": json.dumps(header)})


def damaged_archive(data, random, pack=sealed):
    """Damage the bytes, or change one value or array and `pack` the members again."""
    if (choice := random.random()) < 0.2:
        return damaged(data[::-1], random)[::-1] if choice < 0.1 else damaged(data, random)
    contents = members(data)
    if choice < 0.6:
        tree = json.loads(contents["medsys.json"])
        parent, key = _pick(list(_places(tree)), random)
        if random.random() < 0.2:
            del parent[key]
        else:
            parent[key] = _pick(ODD_VALUES, random)
        return pack(contents | {"medsys.json": json.dumps(tree)})
    name = _pick([name for name in contents if name.endswith(".npy")], random)
    array = np.atleast_1d(np.load(io.BytesIO(contents[name])))
    changes = (
        array[:-1], array[..., :-1], array[:0], array[None], array.ravel()[:1], array.T,
        np.concatenate([array, array]), array.astype(str), array.astype(np.int8), array[::-1],
        np.full(array.shape, np.nan), np.full(array.shape, 10**9),
    )  # fmt: skip
    np.save(buffer := io.BytesIO(), _pick(changes, random))
    return pack(contents | {name: buffer.getvalue()})


def damaged_config(text, random):
    if (choice := random.random()) < 0.15:
        return damaged(text.encode(), random)
    text = re.sub(r"(?m)^#.*", "", text)
    pattern, options = (r'"[\w-]+"|\{.*\}|\b\d+\b', ODD_TOML)
    if choice < 0.5:
        pattern, options = r"[\w-]+(?= =|\]|\.)", KEYS
    place = _pick(list(re.finditer(pattern, text)), random)
    return (text[: place.start()] + _pick(options, random) + text[place.end() :]).encode()


def _places(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from _places(node[key])


def _pick(options, random):
    return options[random.integers(len(options))]
