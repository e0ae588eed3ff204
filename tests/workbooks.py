"""The smallest .xlsx files that hold text, numbers and dates."""

import io
import zipfile
from datetime import datetime, timedelta
from xml.sax.saxutils import escape

OFFICE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def _cell(place, value):
    if isinstance(value, datetime):
        days = (value - datetime(1899, 12, 30)) / timedelta(days=1)
        return f'<c r="{place}" s="1"><v>{days}</v></c>'
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
    return f'<c r="{place}"><v>{value}</v></c>'


def _sheet(rows):
    cells = (
        "".join(_cell(f"{chr(65 + i)}{number}", value) for i, value in enumerate(row))
        for number, row in enumerate(rows, 1)
    )
    body = "".join(f'<row r="{number}">{row}</row>' for number, row in enumerate(cells, 1))
    return f"<worksheet><sheetData>{body}</sheetData></worksheet>"


def _relationships(kind, targets):
    links = (f'<Relationship Id="{t}" Type="{OFFICE}/{kind}" Target="{t}"/>' for t in targets)
    return f"<Relationships>{''.join(links)}</Relationships>"


def workbook(**sheets):
    listed = "".join(f'<sheet name="{name}" r:id="worksheets/{name}.xml"/>' for name in sheets)
    styles = '<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>'
    parts = {
        "_rels/.rels": _relationships("officeDocument", ["xl/workbook.xml"]),
        "xl/workbook.xml": f'<workbook xmlns:r="{OFFICE}"><sheets>{listed}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": _relationships(
            "worksheet", [f"worksheets/{n}.xml" for n in sheets]
        ),
        "xl/styles.xml": f"<styleSheet>{styles}</styleSheet>",
    } | {f"xl/worksheets/{name}.xml": _sheet(rows) for name, rows in sheets.items()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return buffer.getvalue()
