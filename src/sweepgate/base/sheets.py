"""Reading a CSV file as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from sweepgate.base.errors import SweepgateError
from sweepgate.base.files import read_text

MAX_BYTES = 20_000_000  # some 200,000 rows; sheets are filled in by hand
HEADER_WITHIN = 50  # rows: room for a title and notes above the header
SEPARATORS = ",;\t|"
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
PLAIN = re.compile(r"\+?[0-9]{1,18}([.,]00?)?|[0-9]([.,][0-9]{1,20})?[eE]\+?[01]?[0-9]")
GROUPED = re.compile(
    r"\+?(?P<digits>[1-9][0-9]{0,2}(?P<mark>[.,'’ \u00a0\u2009\u202f])[0-9]{3}"
    r"((?P=mark)[0-9]{3}){0,4})((?!(?P=mark))[.,]00?)?"
)
TOTAL = re.compile(
    r"((grand|sub) ?)?(totals?|overall|average|avg\.?|mean|all|sum):?", re.IGNORECASE
)


@dataclass(frozen=True)
class Row:
    """One row. `row[column]` is its text without outer spaces; "" if empty or absent."""

    path: Path
    line: int
    cells: Mapping[str, str]

    def __getitem__(self, column: str) -> str:
        return self.cells[column]

    def error(self, problem: str) -> SweepgateError:
        return SweepgateError(f"{self.path}, line {self.line}: {problem}")

    def integer(self, column: str) -> int:
        """A whole number from 0 up, such as `12.0` or `1,200`. `1.000` may be 1, and is refused."""
        if (number := whole_number(self[column])) is None:
            raise self.error(
                f"{column} is {self[column][:40]!r}; write a whole number in plain digits"
            )
        return number

    def is_total(self, *columns: str) -> bool:
        """Whether the first of these cells that is not empty says that the row is a sum."""
        return bool(TOTAL.fullmatch(next(filter(None, map(self.__getitem__, columns)), "")))


def whole_number(text: str) -> int | None:
    """None unless the text has just one reading as a whole number."""
    if (grouped := GROUPED.fullmatch(text)) and not re.fullmatch(r"\+?\d+[.,]000", text):
        return int(re.sub(r"\D", "", grouped["digits"]))
    if PLAIN.fullmatch(text) and not (number := Fraction(text.replace(",", "."))) % 1:
        return int(number)
    return None


def read_sheet(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> list[Row]:
    """The rows below the first that names every `required` column. Other columns are ignored."""
    text = read_text(path, MAX_BYTES)
    try:
        separator, header_line, header = _find_header(path, text, required)
        names = [_plain(cell) for cell in header]
        for name in (*required, *optional):
            if names.count(_plain(name)) > 1:
                raise SweepgateError(f"{path}, line {header_line}: two columns are named '{name}'")
        rows = []
        for line, cells in _records(text, separator):
            if line <= header_line or cells == header:
                continue
            named = dict(zip(names, cells, strict=False))
            wanted = {
                name: _unquote(named.get(_plain(name), "")) for name in (*required, *optional)
            }
            row = Row(path, line, wanted)
            if "\n" in cells[-1] and cells[-1] == text.rpartition('"')[2].strip():
                raise row.error("a double quote is never closed, and swallows the rows below")
            if any(cells[len(header) :]):
                raise row.error(
                    f"there are {len(cells)} cells under {len(header)} column names; "
                    f"put a cell that holds {separator!r} in double quotes"
                )
            if any(wanted.values()):
                rows.append(row)
    except csv.Error as error:
        raise SweepgateError(f"{path} is not a well-formed CSV file: {error}") from error
    return rows


def as_text(cell: str) -> str:
    """A cell to write, marked so that a spreadsheet does not run it as a formula."""
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell


def _unquote(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(FORMULA_STARTS) else cell


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.casefold())


def _records(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with the number of its first line."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    for record in reader:
        cells = [cell.strip() for cell in record]
        if any(cells):
            yield line, cells
        line = reader.line_num + 1


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the header."""
    closest = list(required)
    for separator in SEPARATORS:
        for _, (line, cells) in zip(range(HEADER_WITHIN), _records(text, separator), strict=False):
            names = {_plain(cell) for cell in cells}
            missing = [name for name in required if _plain(name) not in names]
            if not missing:
                return separator, line, cells
            closest = min(closest, missing, key=len)
    raise SweepgateError(
        f"{path} has no column named {' or '.join(map(repr, closest))}; "
        f"it needs a header row with {', '.join(required)}"
    )
