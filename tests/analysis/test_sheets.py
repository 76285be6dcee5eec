import pytest

from sweepgate.base import sheets
from sweepgate.base.errors import SweepgateError
from sweepgate.base.sheets import read_sheet


def read(tmp_path, content):
    (path := tmp_path / "sheet.csv").write_bytes(content)
    return read_sheet(path, ["task", "real_count"], ["note"])


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (b'task,real_count\n"=a, b",3\n', 2),
        (b"\xef\xbb\xbfTask;Real Count\r\n=a, b;3,0\r\n;\r\n", 2),
        (b"sep=;\nMy trials, May\n\nother;TASK;real_count\n\nx; '=a, b ;3;;\n", 6),
        (b'task,real_count\n"=a, b",3.000000e+00\n', 2),
        (b"task\treal_count\tnote\r=a, b\t3\rtask\treal_count\tnote\r", 2),
    ],
)
def test_files_as_people_save_them_read_alike(tmp_path, content, line):
    (row,) = read(tmp_path, content)
    assert (row["task"], row.integer("real_count"), row["note"], row.line) == ("=a, b", 3, "", line)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no column named 'task' or 'real_count'"),
        (b"task;count\n", "no column named 'real_count';"),
        (b"task,real_count,Task\n", "two columns are named 'task'"),
        (b"task,real_count\na, b,3\n", "line 2: there are 3 cells under 2"),
        (b'task,real_count\n"a,3\nb,4\n', "line 2: a double quote is never closed"),
        (b"task,real_count\na,1.25e+01\n", "line 2: real_count is '1.25e"),
        (b"task,real_count\na,1.000\n", "line 2: real_count is '1.000'"),
        ("task,real_count".encode("utf-16"), "not UTF-8"),
        (b"task,real_count\n" + b"a" * 200_000, "not a well-formed"),
    ],
    ids=range(9),
)
def test_an_unclear_file_gets_a_message(tmp_path, content, message):
    with pytest.raises(SweepgateError, match=message):
        read(tmp_path, content)[0].integer("real_count")


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *((text, 1200) for text in ("1,200", "1.200", "1 200", "1\u202f200", "1'200", "1,200.00")),
        ("1 000", 1000),
        ("1.000.000", 1_000_000),
        ("1.200,0", 1200),
        *((text, None) for text in ("1,000", "12.000", "0.200", "1,20", "1,200.5", "1,200.300")),
    ],
)
def test_a_count_with_separators_is_read_if_it_has_one_reading(text, number):
    assert sheets.whole_number(text) == number


def test_a_huge_or_missing_file_is_refused(tmp_path):
    with pytest.raises(SweepgateError, match="cannot be read"):
        read_sheet(tmp_path / "none.csv", ["task"])
    with pytest.raises(SweepgateError, match="larger than the limit"):
        read(tmp_path, bytes(sheets.MAX_BYTES + 1))
