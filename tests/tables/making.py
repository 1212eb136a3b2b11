"""Writes small .xlsx files."""

import zipfile
from datetime import timedelta
from xml.sax.saxutils import escape

OFFICE = "http://schemas.openxmlformats.org"
MAIN = f'xmlns="{OFFICE}/spreadsheetml/2006/main"'
RELATIONS = f"{OFFICE}/officeDocument/2006/relationships"
STYLES = f'<styleSheet {MAIN}><cellXfs><xf numFmtId="0"/><xf numFmtId="21"/></cellXfs></styleSheet>'


def write_workbook(path, *sheets, hidden=(), merged=()):
    """Write each list of rows as a sheet, named 1, 2 and so on. `merged` are ranges like A2:A3."""
    numbers = range(1, len(sheets) + 1)
    states = {n: "hidden" if n in hidden else "visible" for n in numbers}
    listed = "".join(
        f'<sheet name="{n}" sheetId="{n}" r:id="r{n}" state="{states[n]}"/>' for n in numbers
    )
    merges = "".join(f'<mergeCell ref="{cells}"/>' for cells in merged)
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("_rels/.rels", _relations("officeDocument", {0: "xl/workbook.xml"}))
        file.writestr(
            "xl/workbook.xml",
            f'<workbook {MAIN} xmlns:r="{RELATIONS}"><sheets>{listed}</sheets></workbook>',
        )
        targets = {n: f"worksheets/{n}.xml" for n in numbers}
        file.writestr("xl/_rels/workbook.xml.rels", _relations("worksheet", targets))
        file.writestr("xl/styles.xml", STYLES)
        for n, rows in zip(numbers, sheets, strict=True):
            data = "".join(_row(number, row) for number, row in enumerate(rows, 1))
            file.writestr(
                f"xl/{targets[n]}",
                f"<worksheet {MAIN}><sheetData>{data}</sheetData>"
                f"<mergeCells>{merges}</mergeCells></worksheet>",
            )
    return path


def _relations(kind, targets):
    links = "".join(
        f'<Relationship Id="r{n}" Type="{RELATIONS}/{kind}" Target="{target}"/>'
        for n, target in targets.items()
    )
    return f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{links}</Relationships>'


def _row(number, values):
    cells = (
        f'<c r="{chr(ord("A") + column)}{number}" {_cell(value)}</c>'
        for column, value in enumerate(values)
        if value != ""
    )
    return f'<row r="{number}">{"".join(cells)}</row>'


def _cell(value):
    match value:
        case bool():
            return f't="b"><v>{value:d}</v>'
        case timedelta():
            return f's="1"><v>{value / timedelta(days=1)}</v>'
        case str() if value.startswith("#"):
            return f't="e"><v>{value}</v>'
        case str():
            return f't="inlineStr"><is><t>{escape(value)}</t></is>'
    return f"><v>{value}</v>"
