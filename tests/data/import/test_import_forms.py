"""Tables as people save them give the same dataset as clean ones, or a clear message."""

import csv
import gzip
import io
import random
import re

import numpy as np
import pytest

from importing import canonical, refusal
from tables import CLEAN, PLAIN, assert_is_clean_graph, write_tables


def each_line(change):
    return lambda text: "".join(
        change(line, row - 1) + "\n" for row, line in enumerate(text.splitlines())
    )


FORMS = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": str.rstrip,
    "semicolons": lambda text: "sep=;\n" + text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": each_line(lambda line, _: "  " + line.replace(",", "   ") + " "),
    "padding": lambda text: text.replace(",", " ,\t"),
    "quotes": each_line(lambda line, _: '"' + line.replace(",", '","') + '"'),
    "trailing delimiter": each_line(lambda line, _: line + ","),
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,\n"),
    "comments": lambda text: "# saved today\n" + text + "# the end\n",
    "pandas index": each_line(lambda line, row: f"{row if row >= 0 else ''},{line}"),
    "float ids": lambda text: text.replace("0,", "0.0,"),
    "scientific ids": lambda text: text.replace("10,", "1.000000000000000000e+01,"),
    "minus sign": lambda text: text.replace("-1.5", "\u22121.5"),
    "capitals": lambda text: text.replace("source", "Source").replace("train", "TRAIN"),
    "bars": lambda text: text.replace(",", "|"),
    "title": lambda text: "My graph, as of 2024\nby Ann\n" + text,
    "title in a sheet": lambda text: "Export,,\n,,\nRows,4,\n" + text,
    "other comments": lambda text: "% a\n//b\n" + text.replace("\n20", "\n#note\n20"),
    "header as a comment": lambda text: "# " + text,
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ",").replace("0;", "0,0;"),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d)\.(\d)", r'"\1,\2"', text),
    "r": each_line(
        lambda line, row: f'"{row + 1}" ' * (row >= 0) + '"' + line.replace(",", '" "') + '"'
    ),
    "utf-16": lambda text: text.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "utf-16, big": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "gzip": lambda text: gzip.compress(text[:9].encode()) + gzip.compress(text[9:].encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_table(load, form):
    assert_is_clean_graph(load({name: FORMS[form](text) for name, text in CLEAN.items()}))


ID_STYLES = [
    lambda node: node,
    lambda node: node + 1,
    lambda node: 7 * node + 3,
    lambda node: 2**60 + node,
    lambda node: f"user-with-a-long-prefix-{node}",
    lambda node: f"Zoë {node}, Jr",
]


def save_somehow(rng, header, rows):
    delimiter = rng.choice(",;\t")
    has_commas, has_index = delimiter != "," and rng.random() < 0.5, rng.random() < 0.3

    def spell(value):
        if isinstance(value, int) and value < 2**53 and rng.random() < 0.1:
            value = float(value)
        return str(value).replace(".", ",") if has_commas and isinstance(value, float) else value

    rows = [[spell(value) for value in row] for row in rows]
    rows.insert(0, [rng.choice([str.lower, str.upper, str.title])(name) for name in header])
    if has_index:
        rows = [[number - 1 if number else "", *row] for number, row in enumerate(rows)]
    for filler in rng.choices([[], [""] * len(rows[0])], k=rng.randrange(3)):
        rows.insert(rng.randrange(len(rows)), filler)
    rows[:0] = rng.choice([[], [], [["Table 1"]], [["Table 1"] + [""] * (len(header) - 1), []]])
    text = io.StringIO()
    quoting, ending = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=ending).writerows(rows)
    content = text.getvalue().encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"]))
    return gzip.compress(content) if rng.random() < 0.3 else content


@pytest.mark.parametrize("seed", range(18))
def test_any_mix_of_forms(load, seed):
    rng = random.Random(seed)
    ids = [ID_STYLES[seed % len(ID_STYLES)](node) for node in range(40)]
    pairs = [(rng.randrange(40), rng.randrange(40)) for _ in range(90)]
    x = [[round(rng.uniform(-9, 9), rng.randrange(1, 8)), rng.random() < 0.5] for _ in ids]
    y = [rng.choice(["a b", "c"]) for _ in ids]
    split = [1] + [rng.randrange(1, 4) for _ in ids[1:]]

    def by_node(name, rows):
        rows = [[node, *row] for node, row in zip(ids, rows, strict=True)]
        return save_somehow(rng, ["id", *name], rng.sample(rows, len(rows)))

    tables = {
        "edges": save_somehow(rng, ["source", "target"], [[ids[a], ids[b]] for a, b in pairs]),
        "features": by_node(["a", "b"], x),
        "labels": by_node(["label"], [[name] for name in y]),
        "split": by_node(["split"], [[["train", "val", "test"][value - 1]] for value in split]),
    }
    data = load(tables)
    old = [ids.index(node) for node in data.arrays.get("node_id", range(40))]
    assert canonical((old[a], old[b]) for a, b in data.edges) == canonical(pairs)
    np.testing.assert_array_equal(data["x"], np.float32(x)[old])
    assert [data["class_names"][label] for label in data["y"]] == [y[node] for node in old]
    assert data["split"].tolist() == [split[node] for node in old]


@pytest.mark.parametrize(
    ("features", "options", "x"),
    [
        ("a;b\n1,234;0,5\n2;3\n-1,5e3;1.234,5\n", "", [[1.234, 0.5], [2, 3], [-1500, 1234.5]]),
        ("a;b\n1.234;0.5\n2;3\n4;5\n", "", [[1.234, 0.5], [2, 3], [4, 5]]),
        ("a;b\n1.234;0,5\n2;3\n4;5 000\n", "--decimal comma", [[1234, 0.5], [2, 3], [4, 5000]]),
        ('a,b\n"1,234",0.5\n2,3\n4,5\n', "--decimal point", [[1234, 0.5], [2, 3], [4, 5]]),
        ("score\n0,5\n1,25\n0,75\n", "--decimal comma", [[0.5], [1.25], [0.75]]),
        ("My data\n0.5 1\n1.5 2\n2.5 3\n", "", [[0.5, 1], [1.5, 2], [2.5, 3]]),
    ],
)
def test_numbers(load, features, options, x):
    data = load(PLAIN | {"features": features}, *options.split())
    np.testing.assert_array_equal(data["x"], np.float32(x))


@pytest.mark.parametrize(
    ("changes", "options", "words"),
    [
        ({"features": "a;b\n1,234;1\n2;3\n4;5\n"}, "", "line 2, column 1 (a): '1,234' may have a"),
        ({"features": "a;b\n1.234;1\n2;3\n4;5\n"}, "", "--decimal point or --decimal comma"),
        ({"features": "a\tb\n1.234\t0,5\n2\t3\n4\t5\n"}, "", "'1.234' may have a thousands"),
        ({"features": "a;b\n0.5;0,5\n2;3\n4;5\n"}, "", "'0,5' has a decimal comma"),
        ({"features": "a;b\n0.5;0,5\n2;3\n4;5\n"}, "--decimal comma", "does not fit --decimal"),
        ({"features": "score\n0,5\n1,25\n0,75\n"}, "", "could be a title above two columns"),
        ({"features": "a,b\n0.5,(1.5)\n2,3\n4,5\n"}, "", "'(1.5)' is not a number"),
        ({"edges": "1,2\n2,3\n"}, "", "--first-id 1"),
        ({"edges": "0,1\n"}, "--encoding klingon", "iconv --list"),
        ({"edges": gzip.compress(b"0,1\n" * 999)[:-6]}, "", "truncated gzip"),
        ({"edges": "0," + "x" * 5000}, "", "4,096 bytes"),
        ({"features": "0,5\n1,25\n0,75\n"}, "--decimal comma", "give it a header"),
        ({"labels": '{"0": ' * 70 + "1" + "}" * 70}, "", "nested more than 64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_doubts_and_limits(halograph, tmp_path, changes, options, words):
    tables = write_tables(tmp_path, PLAIN | changes)
    assert words in refusal(halograph, tmp_path, *tables, *options.split())


@pytest.mark.scores
def test_an_endless_line(halograph, tmp_path):
    tables = write_tables(tmp_path, {"edges": b'0,1\n0,"' + b"a" * 2**26})
    assert "line 2 is longer than 64 MiB" in refusal(halograph, tmp_path, *tables)


def test_plain_rows_read_as_any_others(load):
    rng = random.Random(7)
    forms = ["{:.0f}", "{:.3f}", "{:.9f}", "{:.18e}", "{:.2E}", "{!r}", "{:.25f}", "{:+.1f}"]
    cells = [
        [rng.choice(forms).format(rng.gauss(0, 10.0 ** rng.randint(-12, 9))) for _ in range(3)]
        for _ in range(4000)
    ]
    ids = [
        rng.choice(["{}", "{}.0" if number < 2**53 else "{}", "0{}"]).format(number)
        for number in (9 ** (node % 18) * 9001 + node for node in range(4000))
    ]
    edges = [(rng.choice(ids), rng.choice(ids), rng.choice(["x", "1.5"])) for _ in ids]

    def save(quote):
        tables = {
            "features": [("id", "a", "b", "c"), *zip(ids, *zip(*cells, strict=True), strict=True)],
            "edges": [("from", "to", "note"), *edges],
        }
        return {
            name: "".join(",".join(quote + cell + quote for cell in row) + "\r\n" for row in rows)
            for name, rows in tables.items()
        }

    data = load(save(""))
    np.testing.assert_array_equal(data["x"], np.float64(cells).astype(np.float32))
    assert data.fingerprint == load(save('"')).fingerprint


def test_another_encoding(load):
    data = load({"edges": "from;to\nZoë;€\n".encode("cp1252")}, "--encoding", "cp1252")
    assert data["node_id"] == ["Zoë", "€"]


def test_rows_that_look_like_titles_or_comments_are_kept(load):
    data = load({"edges": "from,to\n#a,#b\n#b,%c\n%c,#a\n", "labels": "#a,\n#b,x\n%c,x\n"})
    assert (data["node_id"], data["y"].tolist()) == (["#a", "#b", "%c"], [-1, 0, 0])
    assert len(data.edges) == 3


@pytest.mark.parametrize("threads", [1, 2])
def test_reading_ahead_loses_no_row_and_no_fault(halograph, tmp_path, load, threads):
    env = {"OMP_NUM_THREADS": threads}
    pairs = np.random.default_rng(0).integers(0, 3000, (60_000, 2)) * 7
    text = "".join(f"{a},{b},{'x' * 70}\n" for a, b in pairs)
    columns = ("--edge-columns", "1,2", "--weight-column", "none")
    data = load({"edges": text}, *columns, env=env)
    assert {(*data["node_id"][list(edge)],) for edge in data.edges} == {(*pair,) for pair in pairs}
    # A cut falls within these quotes, once the text after them has been read.
    middle = text.index("\n", 2_400_000)
    quoted = text[: middle - 70] + '"' + "1,2,y\n" * 50_000 + '"' + text[middle:]
    assert load({"edges": quoted}, *columns, env=env).fingerprint == data.fingerprint

    packed = gzip.compress(text.encode(), 1)
    for name, content, words in [
        ("bad.csv", f"{text[:middle]}\n1,,x{text[middle:]}".encode(), "column 2"),
        ("cut.csv.gz", packed[: len(packed) * 3 // 4], "is a truncated gzip file"),
    ]:
        (tmp_path / name).write_bytes(content)
        error = halograph.error(
            "import", "--edges", name, *columns, "-o", "no.h5", cwd=tmp_path, env=env
        )
        assert words in error
        assert name != "bad.csv" or f"line {len(text[:middle].splitlines()) + 1}," in error


def test_pieces_give_one_result_on_any_threads(halograph, tmp_path, load):
    rng = random.Random(5)
    names = [*range(0, 6000, 2), *(f'line\n{node} "{"x" * 40}"' for node in range(3000)), -5, 2**40]
    pairs = [(rng.choice(names), rng.choice(names)) for _ in range(30000)]
    text = io.StringIO()
    csv.writer(text).writerows([("from", "to"), *pairs])
    data = load({"edges": text.getvalue()}, env={"OMP_NUM_THREADS": 3})
    ids = data["node_id"]
    met = {name for pair in pairs for name in pair}
    assert ids == [str(name) for name in sorted(met, key=lambda name: (type(name) is str, name))]
    assert {(ids[a], ids[b]) for a, b in data.edges} == {(str(a), str(b)) for a, b in pairs}
    assert load({"edges": text.getvalue()}, env={"OMP_NUM_THREADS": 1}).stdout == data.stdout

    line = text.getvalue().count("\n") + 1
    for row, words in [("1,\n", "column 2"), ("1,2,3\n", "has 3 cells")]:
        tables = write_tables(tmp_path, {"edges": text.getvalue() + row})
        assert re.search(f"line {line},? {words}", refusal(halograph, tmp_path, *tables))
    tables = write_tables(tmp_path, PLAIN | {"edges": "0,1\r" * 200_000 + "2,9\r"})
    assert "line 200001, column 2: '9' is out of range" in refusal(halograph, tmp_path, *tables)
