"""Excel workbooks, a table to a sheet."""

import io
import re
import zipfile

import polars as pl

from evorec.data._delimited import HEADER_WITHIN, ROW, IsKnown, header_place, unique_names
from evorec.data._files import File, reporting_damage
from evorec.errors import InputError
from evorec.text import one_line

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MAX_CELLS = 50_000_000  # the reader makes room for every cell up to the last one used
_CELL = rb' r="(%s)(%s)"[^<>]*(?<!/)>'  # one that holds something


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


def sheet_table(cells: pl.DataFrame, is_known: IsKnown | None) -> pl.DataFrame:
    """The rows below the header. Without `is_known` there is none, and columns are named 1, 2, 3..."""
    names, above = [str(n + 1) for n in range(cells.width)], 0
    if is_known:
        rows = [[one_line(cell or "") for cell in row] for row in cells.head(HEADER_WITHIN).iter_rows()]
        above = header_place(rows, is_known) + 1
        names = rows[above - 1]
    named = pl.DataFrame(dict(zip(unique_names(names), cells, strict=True)))
    return named.with_row_index(ROW, 1).slice(above)


def _check_size(file: File, content: bytes) -> None:
    """By the cells themselves, since the size that a sheet declares may be wrong."""
    with reporting_damage(str(file)), zipfile.ZipFile(io.BytesIO(content)) as archive:
        file.check_size(sum(member.file_size for member in archive.infolist()))
        for sheet in (archive.read(name) for name in archive.namelist() if "sheets/" in name.lower()):
            wide = {cell[1] for cell in re.finditer(_CELL % (b"[A-Z]{2,}", rb"\d+"), sheet)}
            letters = max(wide, key=lambda each: (len(each), each), default=b"Z")[:9]
            most_rows = MAX_CELLS // sum(26**n * (letter - ord("@")) for n, letter in enumerate(letters[::-1]))
            for cell in re.finditer(_CELL % (b"[A-Z]+", rb"\d{%d,}" % len(str(most_rows))), sheet):
                if int(cell[2][:12]) > most_rows:
                    raise InputError(
                        f"A sheet of {file} reaches column {letters.decode()} and row {int(cell[2][:12]):,}, past the "
                        f"limit of {MAX_CELLS:,} cells. Delete what lies outside the table, or save it as CSV."
                    )
