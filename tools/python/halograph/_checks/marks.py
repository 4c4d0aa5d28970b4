"""Tells the values that mark an unknown label from the classes, as label_marks.c does."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from halograph._messages import Error, listing, notice
from halograph._reading import Reading, as_list
from halograph._values import whole_number

Value = int | str

# Programs write these for a missing value, and nobody calls a class so.
SURE_MARKS = {"#n/a", "<na>", "\\n", "nan"}
# Among numbers these are marks. Among names they may be classes, as NA is a continent.
MISSING_WORDS = {"na", "n/a", "null"}
MARK_WORDS = MISSING_WORDS | {"unknown", "?", "unlabelled", "unlabeled", "missing"}
# By their letters alone, so that punctuation such as - has none.
DOUBTFUL_WORDS = re.compile(
    "|na|nv|none|null|nil|unk|(un|not)known|missing|(un|not)labell?ed|nolabel|undefined|unassigned"
    "|unclassified|notavailable|notapplicable|tbd|blank"
)
HIGH_MARK = 99
MOST_MARKS = 4


def as_value(key: Any) -> Value:
    number = whole_number(str(key).removesuffix(".0").removeprefix("+"))
    return str(key) if number is None else number


def stated_marks(reading: Reading) -> list[Value] | None:
    """None where nothing is stated. The string 'none' states that there are no marks."""
    given = reading.unlabelled
    if given is None:
        given = reading.recall("unlabelled") or None
        given = "none" if given == ["none"] else given
    if isinstance(given, str) and given == "none":
        return []
    return None if given is None else [as_value(key) for key in as_list(given) if key != ""]


def may_be_mark(word: str) -> bool:
    """Also a spreadsheet's error, such as #REF!."""
    letters = re.sub(r"[- _./?#<>()\[\]]", "", word)
    return bool(DOUBTFUL_WORDS.fullmatch(letters) or re.fullmatch("#.*!", word))


def judge_words(values: Sequence[Value], is_stated: bool) -> tuple[set[Value], set[Value]]:
    """The marks, and the values that may be marks."""
    words = {value: value.strip().lower() for value in values if isinstance(value, str)}
    numbers = [value for value in values if isinstance(value, int)]
    marks: set[Value] = {value for value, word in words.items() if word in SURE_MARKS}
    doubts: set[Value] = {value for value, word in words.items() if may_be_mark(word)}
    names: set[Value] = {value for value in words if value not in marks and value not in doubts}
    if not names:
        usual = MARK_WORDS if not is_stated else MISSING_WORDS if numbers else set()
        marks |= {value for value, word in words.items() if word in usual}
    if len(names) == 1 and sum(number >= 0 for number in numbers) > 1:
        doubts |= names
    return marks, doubts - marks


def judge_numbers(values: Sequence[Value]) -> tuple[set[Value], set[Value]]:
    """The marks, and the values that may be marks."""
    numbers = sorted(value for value in values if isinstance(value, int))
    below, others = [n for n in numbers if n < 0], [n for n in numbers if n >= 0]
    has_high_mark = len(others) > 2 and others[0] <= 1 and others[-2] < 2 * len(others)
    doubts: set[Value] = (
        {others[-1]}
        if has_high_mark and others[-1] >= max(HIGH_MARK, 2 * others[-2] + 1)
        else set()
    )
    if not 0 < len(below) <= MOST_MARKS:
        return set(), doubts
    if len(numbers) < len(values) or not others:
        is_mark = len(below) == 1 and not others
    elif (  # a scale about zero, as -1 and 1, or -2 to 2
        others[-1] == -below[0]
        and len(below) == len(others) - (others[0] == 0)
        and (others[0] > 0 or len(below) > 1)
    ):
        return set(), doubts
    else:
        is_far_below = len(others) == 2 and below[0] < -2 * others[-1]
        is_mark = len(below) == 1 and others[0] == 0 and (len(others) > 2 or is_far_below)
    return ({*below}, doubts) if is_mark else (set(), doubts | {*below})


def find_marks(
    values: Sequence[Value], is_left_out: Callable[[Value], bool], reading: Reading, what: str
) -> set[Value]:
    """`values` are those that occur. `is_left_out` tells if a given split has no node with one."""
    stated = stated_marks(reading)
    absent = [value for value in stated or [] if value not in values]
    marks, doubts = judge_words([v for v in values if v not in (stated or [])], stated is not None)
    marks |= set(stated or []) - set(absent)
    if stated is None or absent:  # a misspelt value is no answer
        more, unsure = judge_numbers([v for v in values if v not in marks and v not in doubts])
        marks, doubts = marks | more, doubts | unsure
    else:
        doubts = set()
    if reading.trained:
        negatives = {value for value in values if isinstance(value, int) and value < 0}
        return (marks | doubts | negatives) - set(map(as_value, reading.trained.class_names))
    marks |= doubts
    shown = [value for value in values if value in marks]
    if not all(map(is_left_out, doubts)):
        raise Error(
            f"{what} has {listing(shown)}, which could be a class or mean unknown; give save "
            f"unlabelled='none' if every value is a class, or else unlabelled={shown!r}"
        )
    if absent:
        notice(f"unlabelled: no label is {listing(absent)}")
    if shown and stated is None:
        notice(f"{what}: {listing(shown)} marks an unknown label")
    return marks
