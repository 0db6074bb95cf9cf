"""Excel workbooks, a table to a sheet."""

import io
import re
import zipfile

import polars as pl

from evorec.data._delimited import HEADER_WITHIN, ROW, IsHeader, unique_names
from evorec.data._files import File, reporting_damage
from evorec.errors import InputError
from evorec.text import one_line

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_CELLS = 50_000_000  # the reader makes room for every cell up to the last one used
_LAST_CELL = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"')


def read_workbook(file: File) -> dict[str, pl.DataFrame]:
    """Each sheet that holds anything, as text, from its first row."""
    from fastexcel import FastExcelError

    content = file.read_bytes()
    if zipfile.is_zipfile(io.BytesIO(content)):
        _check_size(file, content)
    try:
        sheets = pl.read_excel(
            content,
            sheet_id=0,
            has_header=False,
            infer_schema_length=0,
            drop_empty_rows=False,
            drop_empty_cols=False,
            raise_if_empty=False,
            read_options={"skip_rows": 0},
        )
    except (FastExcelError, pl.exceptions.PolarsError) as error:
        cause = one_line(str(error).partition("\n")[0], 100)
        raise InputError(f"Cannot read {file} as a workbook ({cause}). Save it again, or as CSV.") from None
    # A cell that holds only a date, or only a time of day, comes with the other part filled in.
    as_typed = pl.all().str.replace(r"^1899-12-3[01] (.+)$|^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}${2}")
    if not (used := {name: cells.select(as_typed) for name, cells in sheets.items() if len(cells)}):
        raise InputError(f"{file} is empty. Export it again.")
    return used


def sheet_table(cells: pl.DataFrame, is_header: IsHeader | None) -> pl.DataFrame:
    """The rows below the header. Without `is_header` there is none, and columns are named 1, 2, 3..."""
    names, above = [str(n + 1) for n in range(cells.width)], 0
    if is_header:
        rows = [[one_line(cell or "") for cell in row] for row in cells.head(HEADER_WITHIN).iter_rows()]
        headers = (row for row in rows if sum(map(bool, row)) > 1 and is_header(row))
        names = next(headers, []) or max(rows, key=lambda row: sum(map(bool, row)))
        above = rows.index(names) + 1
    named = pl.DataFrame(dict(zip(unique_names(names), cells, strict=True)))
    return named.with_row_index(ROW, 1).slice(above)


def _check_size(file: File, content: bytes) -> None:
    with reporting_damage(str(file)), zipfile.ZipFile(io.BytesIO(content)) as archive:
        file.check_size(sum(member.file_size for member in archive.infolist()))
        for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, archive.namelist()):
            with archive.open(name) as sheet:
                last = _LAST_CELL.search(sheet.read(4096))
            columns = sum(26**n * (letter - ord("@")) for n, letter in enumerate(last[1][::-1])) if last else 0
            if last and columns * int(last[2]) > MAX_CELLS:
                raise InputError(
                    f"A sheet of {file} reaches the cell {(last[1] + last[2]).decode()}, past the limit of "
                    f"{MAX_CELLS:,} cells. Delete what lies outside the table, or save it as CSV."
                )
