"""The meaning of one cell of a table, as people and spreadsheets spell it.

A parser raises ValueError with the cause, worded to follow the cell's text.
"""

import math
import re
import unicodedata

UNNAMED = ("", "unnamed: 0", "...1")
"""The names of an index column, as pandas and R save it."""

SPLITS = {
    "train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val",
    "dev": "val", "test": "test", "testing": "test", "eval": "test",
}  # fmt: skip

HOURS_OR_MINUTES = "(h:mm)"
"""Follows a workbook's time that may have been typed as minutes and seconds."""

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
_YES = "1 +1 1.0 1,0 1.00 1,00 y yes t true target wahr vrai verdadero vero"
_NO = "0 0.0 0,0 0.00 0,00 n no f false nontarget non-target falsch faux falso"
_FLAGS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)

_PLAIN_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
_CLOCK = re.compile(r"(?:(\d{1,6}):([0-5]?\d)|(\d{1,8})):([0-5]?\d(?:[.,]\d+)?)")
_AS_ASCII = str.maketrans("\u2212\uff0d\uff0e", "--.")  # float() itself reads any script's digits
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def fold_name(name: str) -> str:
    """Return the form in which names are compared: letter case and spacing do not count."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def compose(text: str) -> str:
    """Return text with each accent joined to its letter; macOS stores the two apart."""
    return unicodedata.normalize("NFC", text)


def parse_number(text: str, decimal_mark: str | None) -> float:
    """Return a cell's number, or NaN if it has none. Only `decimal_mark` can settle "1,234"."""
    if text.lower() in _MISSING:
        return math.nan
    digits = text.translate(_AS_ASCII).removesuffix("%").rstrip()
    if (unclear := _THOUSANDS_OR_DECIMAL.fullmatch(digits)) and unclear[1] != decimal_mark:
        raise ValueError(
            f"could be {digits.replace(',', '.')} or {digits.replace(unclear[1], '')}; "
            "save the table with one decimal mark and no thousands separators"
        )
    if not _PLAIN_NUMBER.fullmatch(digits):
        if not (grouped := _GROUPED_NUMBER.fullmatch(digits)):
            raise ValueError("is not a number")
        digits = digits.replace(grouped[1], "")
    try:
        value = float(digits.replace(",", "."))
    except ValueError:
        raise ValueError("is not a number") from None
    return value / 100 if text.endswith("%") else value


def parse_seconds(text: str, decimal_mark: str | None) -> float:
    """Return a time given as seconds, minutes:seconds or hours:minutes:seconds."""
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, minutes_alone, seconds = clock.groups(default="0")
        whole_minutes = 60 * int(hours) + int(minutes) + int(minutes_alone)
        return 60 * whole_minutes + float(seconds.replace(",", "."))
    if text.endswith(HOURS_OR_MINUTES):
        raise ValueError(
            "is hours and minutes to the spreadsheet, but may mean minutes and seconds; "
            "give the times in seconds, or save the sheet as CSV"
        )
    if ":" in text or "%" in text:
        raise ValueError("is not a time such as 83.5, 1:23.5 or 0:01:23.5")
    return parse_number(text, decimal_mark)


def parse_flag(text: str) -> bool:
    if (flag := _FLAGS.get(text.lower())) is None:
        raise ValueError("is not 1 or 0 (or yes/no, TRUE/FALSE)")
    return flag


def parse_split(text: str) -> str:
    if (split := SPLITS.get(fold_name(text))) is None:
        raise ValueError("is not train, val or test")
    return split


def protect(text: str) -> str:
    """Add the apostrophes that keep text from running as a formula or losing its outer spaces."""
    core = text.strip("'")
    if core != core.strip():
        return f"'{text}'"
    return f"'{text}" if _looks_like_formula(core) else text


def unprotect(text: str) -> str:
    """Undo `protect`, and leave any other apostrophe alone."""
    if not text.startswith("'"):
        return text
    core = text.strip("'")
    if core != core.strip():
        return text[1:-1] if text.endswith("'") else text
    return text[1:] if _looks_like_formula(core) else text


def _looks_like_formula(text: str) -> bool:
    is_number = text[-1:].isdigit() and _PLAIN_NUMBER.fullmatch(text)
    return text.startswith(_FORMULA_STARTS) and not is_number
