"""--delimiter, --skip-rows and --encoding overrule what import would find."""

import json

import pytest

from tables import CLEAN, assert_is_clean_graph


@pytest.mark.parametrize(
    ("option", "mark"), [(":", ":"), ("\x01", "\x01"), ("tab", "\t"), ("=", "=")]
)
def test_a_stated_delimiter(load, option, mark):
    tables = {role: text.replace(",", mark) for role, text in CLEAN.items()}
    assert_is_clean_graph(load(tables, "--delimiter", option))
    assert_is_clean_graph(load(CLEAN | {"edges": tables["edges"]}, "--delimiter", option))
    assert_is_clean_graph(load(CLEAN | {"split": tables["split"]}, f"--delimiter=split={option}"))


def test_a_stated_delimiter_keeps_the_others_in_the_cells(load):
    data = load({"edges": "a;1,b;2\nb;2,c;3\n"}, "--delimiter=comma", "--no-header=edges")
    assert data["node_id"] == ["a;1", "b;2", "c;3"]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_skipped_lines_may_hold_anything(load, end):
    titles = f'3 "inch, 7{end}{end}1,2,3,4{end}'
    tables = {role: titles + text.replace("\n", end) for role, text in CLEAN.items()}
    assert_is_clean_graph(load(tables, "--skip-rows=3"))
    assert_is_clean_graph(load(CLEAN | {"labels": tables["labels"]}, "--skip-rows=labels=3"))


def test_rows_are_not_skipped_by_mistake(load, asked):
    tables = {role: "1\n2\n" + text for role, text in CLEAN.items()} | {"edges": CLEAN["edges"]}
    assert "edges.csv: --skip-rows would leave out line 2" in asked(tables, "--skip-rows=2")
    assert len(load({"edges": "4 3\n5 1\n1 2\n"}, "--skip-rows=1").edges) == 2
    assert "line 5, column 3" in asked(
        {"edges": "a\nb\nfrom,to,weight\n1,2,3\n1,3,x\n"}, "--skip-rows=2"
    )


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("--delimiter=ab", "one character"),
        ("--delimiter=.", "one character"),
        ("--delimiter=edges=", "one character"),
        ("--delimiter=train=tab", "'train' is none"),
        ("--skip-rows=-1", "a number of lines"),
        ("--skip-rows=edges=x", "a number of lines"),
        ("--skip-rows=40", "has only"),
        ("--no-header=weights", "'weights' is none"),
    ],
)
def test_bad_values(asked, option, words):
    assert words in asked(CLEAN, option)


@pytest.mark.parametrize("encoding", ["utf-16le", "utf-16be", "utf-32le"])
def test_wide_text_without_a_bom(load, asked, encoding):
    labels = json.dumps({10: "fox", 20: "bee", 30: "fox", 40: "ant"})
    tables = {role: text.encode(encoding) for role, text in (CLEAN | {"labels": labels}).items()}
    assert "--encoding utf-16le" in asked(tables)
    assert_is_clean_graph(load(tables, f"--encoding={encoding}", "--header=edges"))
