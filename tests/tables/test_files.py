import gzip
import io
import os
import pickle

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_allclose, assert_array_equal

from shrinkwise.errors import InputError
from shrinkwise.tables import delimited, sources
from shrinkwise.tables.columns import read_values
from shrinkwise.tables.files import TableFile
from shrinkwise.tables.prepare import apply, learn, prepare, survey
from shrinkwise.tables.sources import batches, load

CLEAN = "x,town,y\n1.5,Köln,1\n1200.25,Oslo,2\n-3,Köln,4\n"
MATRIX = [[1.5, 1, 0], [1200.25, 0, 1], [-3, 1, 0]]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def encode(encoding, table):
    return apply(encoding, table, target=None).matrix


@pytest.fixture(params=[1 << 20, 60], ids=["one block", "many blocks"])
def write(request, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", request.param)

    def write(content, name="data [1].csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.strip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n") + ",,\n,,\n",
        CLEAN.replace("1200.25", '"1,200.25"'),
        CLEAN.replace("Köln,4", "Ko\u0308ln,4"),
        "Sales\n\n" + CLEAN,
        "Sales,,\n,,\n" + CLEAN,
        EUROPEAN,
        "sep=;\n" + EUROPEAN.replace("1200", "1.200"),
        gzip.compress(CLEAN.encode(), mtime=0),
    ],
    ids=range(14),
)
def test_untidy_files_give_the_clean_result(write, content):
    prepared = prepare(write(content), target="y")
    assert prepared.encoding.terms == ["x", "town=Köln", "town=Oslo"]
    assert_array_equal(prepared.matrix, MATRIX)
    assert not any("Left out" in note for note in prepared.notes)
    assert_array_equal(prepared.roles["target"], [1, 2, 4])
    assert_array_equal(encode(prepared.encoding, write(CLEAN, "clean.csv")), MATRIX)
    assert_array_equal(encode(prepare(write(CLEAN, "clean.csv"), target="y").encoding, write(content)), MATRIX)


@pytest.mark.parametrize(
    ("content", "message", "options", "first_column"),
    [
        ("x;y\n1.234;1\n5;2\n", "'1.234' in row 2.*--decimal", {"decimal": ","}, [1234, 5]),
        ("x;y\n1,234;1\n5;2\n", "--decimal", {"decimal": ","}, [1.234, 5]),
        ("x,y\n01/02/1970,1\n02/01/1970,2\n", "--date-format", {"date_format": "%d/%m/%Y"}, [31, 1]),
        (CLEAN.encode("cp1252"), "--encoding", {"encoding": "cp1252"}, [1.5, 1200.25, -3]),
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}, [1.5, 1200.25, -3]),
        ("x:y\n1:2\n3:4\n", "--separator", {"separator": ":"}, [1, 3]),
        ("made,today\nx,y\n1,2\n3,4\n", "--skip-rows", {"skip_rows": 1}, [1, 3]),
    ],
    ids=range(7),
)
def test_an_ambiguous_file_names_the_option_that_settles_it(write, content, message, options, first_column):
    with pytest.raises(InputError, match=message):
        prepare(write(content), target="y")
    assert_array_equal(prepare(TableFile(write(content), **options), target="y").matrix[:, 0], first_column)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,a", "Row 44 of .* has 2 cells"),
        ("1,a,2,3", "Row 44 of .* has 4 cells"),
        ("oops,a,2", "'x' holds numbers, but it has 'oops' in row 44 of"),
        ("-inf,a,2", "inf'? in row 44 of"),
        ('1,"a,2', "Row 44 of .* quote"),
    ],
)
def test_a_fault_names_its_row(write, row, message):
    path = write('x,c,y\n1,"a\nb",2\n\n' + "1,a,2\n" * 40 + row + "\n" + "1,a,2\n" * 20)
    with pytest.raises(InputError, match=message):
        prepare(path, target="y")
    with pytest.raises(InputError, match=message):
        learn(lambda: batches(path), target="y")


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "is empty"), ("x,y\n", "no rows below"), (CLEAN + "1198.75,Total,7\n", "totals"), ("1.5,2\n3,4\n", "header")],
)
def test_files_that_are_not_data(write, content, message):
    with pytest.raises(InputError, match=message):
        prepare(write(content), target="y")


def test_no_row_is_lost(write):
    assert prepare(write("x\n1\n\n3\n\n"), target=None).matrix.tolist() == [[1, 0], [2, 1], [3, 0]]
    assert prepare(write("x,z\n#N/A,1\n,\n4,3\n"), target=None).matrix[:, 2].tolist() == [1, 2, 3]
    inches = prepare(write('x,c\n1,5" nail\n2,pin\n3,4" nail\n4,"a, b"\n'), target=None)
    assert inches.encoding.terms == ["x", 'c=4" nail', 'c=5" nail', "c=a, b", "c=pin"]


def test_codes_keep_their_spelling(write):
    path = write("code,y\n" + "020,1\n1.10,2\n1.1,3\n" * 9)
    prepared = prepare(path, target="y", categories=["code"])
    assert prepared.encoding.terms == ["code=1.1", "code=1.10", "code=020"]
    assert_array_equal(np.vstack([encode(prepared.encoding, piece) for piece in batches(path)]), prepared.matrix)
    assert encode(prepared.encoding, pl.DataFrame({"code": [20]})).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize("form", ["csv", "parquet", "glob", "frame", "pandas", "pipe"])
def test_pieces_give_what_the_whole_gives(form, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "x": pl.Series(np.where(rng.random(90) < 0.2, np.nan, rng.normal(size=90))).fill_nan(None),
            "late": [None] * 50 + ["u", "v"] * 20,
            "grade": ["01", "2"] * 15 + ["A", "B", "C"] * 20,
            "price": ["5"] * 60 + ["1,200"] * 29 + ["NA"],
            "day": ["01/02/2020"] * 89 + ["13/02/2020"],
            "w": [*rng.integers(0, 3, 88).tolist(), 1, 1],
            "y": ["1"] * 30 + ["no", None, "yes"] * 19 + ["no"] * 3,
        }
    )
    roles = {"target": "y", "weight": "w"}
    whole = prepare(frame, **roles)
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 400)
    monkeypatch.setattr(sources, "BATCH_CELLS", 100)
    frame.write_csv(tmp_path / "all.csv")
    frame.write_parquet(tmp_path / "all.parquet")
    for index, part in enumerate([frame[:30], frame[:0], frame[30:].select(reversed(frame.columns))]):
        part.write_csv(tmp_path / f"part{index}.csv")

    def table():
        others = {"frame": frame, "pandas": frame.to_pandas(), "pipe": io.BytesIO(frame.write_csv().encode())}
        return (others | {"glob": tmp_path / "part*.csv"}).get(form, tmp_path / f"all.{form}")

    assert len(list(batches(table()))) > 2
    encoding, notes = learn(lambda: batches(table()), **roles)
    assert (encoding.terms, notes) == (whole.encoding.terms, whole.notes)
    assert (encoding.categories, encoding.readings) == (whole.encoding.categories, whole.encoding.readings)
    parts = [apply(encoding, piece, **roles) for piece in batches(table())]
    assert_allclose(np.vstack([part.matrix for part in parts]), whole.matrix, rtol=1e-13)
    assert_array_equal(np.concatenate([part.roles["target"] for part in parts]), whole.roles["target"])
    assert_allclose(prepare(table(), **roles).matrix, whole.matrix, rtol=1e-13)


def test_parts_whose_columns_differ(write):
    first, second = write("x,y\n1,2\n", "a.csv"), write("z,y\n1,2\n", "b.csv")
    with pytest.raises(InputError, match=r"b\.csv differ from those of .*a\.csv: it lacks 'x' and adds 'z'"):
        prepare(first.parent / "*.csv", target="y")
    with pytest.raises(InputError, match=r"b\.csv differ"):
        pickle.loads(pickle.dumps(survey(first, target="y"))) + survey(second, target="y")


def test_a_workbook(tmp_path):
    path = tmp_path / "book.xlsx"

    def save(rows, sheets=("Data",)):
        with xlsxwriter.Workbook(path) as book:
            book.add_worksheet("About").write(0, 0, "Notes")
            for sheet in map(book.add_worksheet, sheets):
                sheet.write(1, 1, "A title")
                for index, row in enumerate(rows):
                    sheet.write_row(3 + index, 1, row)

    rows = [["x", "y"], [1.234567890123e-7, 1], [], ["n/a", 2], [1 / 3, 3], [2.125, 4]]
    save(rows)
    assert_allclose(prepare(path, target="y").matrix[[0, 2, 3], 0], [1.234567890123e-7, 1 / 3, 2.125], rtol=1e-15)
    save([*rows, ["oops", 5]])
    with pytest.raises(InputError, match="'oops' in row 10 of"):
        prepare(path, target="y")
    save(rows, ["One", "Two"])
    with pytest.raises(InputError, match=r"'One', 'Two'.*--sheet"):
        prepare(path, target="y")
    assert prepare(TableFile(path, sheet="Two"), target="y").roles["target"].tolist() == [1, 2, 3, 4]


def test_random_files_are_read_cell_for_cell(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    path = tmp_path / "random.csv"
    for _ in range(int(os.environ.get("FUZZ_EXAMPLES", 50))):
        monkeypatch.setattr(delimited, "BLOCK_BYTES", int(rng.integers(40, 200)))
        rows, width = int(rng.integers(2, 40)), int(rng.integers(1, 4))
        values = rng.integers(-9, 9, (rows, width)) / 4
        values[1:-1][rng.random((rows - 2, width)) < 0.3] = np.nan
        separator, end = rng.choice(list(",;\t")), rng.choice(["\n", "\r\n"])
        lines = [separator.join(f"x{at}" for at in range(width))]
        for row in values:
            forms = [["", "NA", '""'] if np.isnan(cell) else [f"{cell}", f'"{cell}"', f" {cell} "] for cell in row]
            lines.append(separator.join(rng.choice(form) for form in forms))
            if width > 1 and rng.random() < 0.1:
                lines.append("")
        path.write_bytes((end.join(lines) + end).encode())
        piece = load(path)
        for at in range(width):
            assert_array_equal(read_values(piece, at), values[:, at], err_msg=repr(lines))
