from pathlib import PureWindowsPath

import pytest

from medsys.data.paths import below_common_folder, relative_path


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("c:/Work/lists/a.wav", "a.wav"),
        ("C:/rec/a.wav", "../../rec/a.wav"),
        ("D:/work/lists/a.wav", "D:/work/lists/a.wav"),
        ("//nas/rec/a.wav", "//nas/rec/a.wav"),
    ],
)
def test_a_path_is_relative_only_on_its_own_drive(file, expected):
    found = relative_path(PureWindowsPath(file), PureWindowsPath("C:/work/lists"))
    assert found.as_posix() == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["C:/rec/a.wav"], ["a.wav"]),
        (["C:/rec/x/a.wav", "c:/REC/a.wav"], ["x/a.wav", "a.wav"]),
        (["C:/rec/a.wav", "D:/rec/a.wav"], ["C/rec/a.wav", "D/rec/a.wav"]),
        (["C:/a.wav", "//nas/rec/a.wav"], ["C/a.wav", "nas/rec/a.wav"]),
    ],
)
def test_files_on_several_drives_keep_distinct_relative_names(files, expected):
    names = below_common_folder(list(map(PureWindowsPath, files)))
    assert [name.as_posix() for name in names] == expected
