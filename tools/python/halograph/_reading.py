"""The arguments that say how data is read, and their record in a dataset and its models."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any

from halograph._messages import Error, listing
from halograph._trained import Trained

ALLOWANCES = ("isolated-labels", "total-row", "similar-names")
MAX_VALUE_BYTES = 1 << 12  # an attribute of HDF5 holds less than 64 KiB
OWN = "python"  # holds what import would read otherwise, such as a name that is a number


def as_list(values: Any) -> list[Any]:
    if values is None:
        return []
    return [values] if isinstance(values, str) or not hasattr(values, "__iter__") else list(values)


@dataclass
class Reading:
    """The arguments of one `save`."""

    trained: Trained | None = None
    task: str | None = None
    unlabelled: Any = None
    keep_columns: list[Hashable] = field(default_factory=list)
    allow: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.task == "regression":
            raise Error("task='regression' is not supported yet; group the numbers into classes")
        if self.task not in (None, "classes", "multilabel"):
            raise Error(f"task is {self.task!r}; give 'classes' or 'multilabel'")
        if odd := [word for word in self.allow if word not in ALLOWANCES]:
            raise Error(f"allow has {listing(odd)}; give some of {listing(ALLOWANCES)}")

    def ask(self, question: str) -> None:
        """Data for a model is read as its training data was, and raises no question."""
        if self.trained is None:
            raise Error(question)

    def recall(self, option: str, key: Any = "") -> list[str]:
        """The option's values in training. `key` is a node type or a relation."""
        form = self.trained.form if self.trained else {}
        own = form.get(OWN, {}).get(option, {})
        values = own.get(key_text(key), own.get(""))
        return list(values or (form[option].split(",") if option in form else []))


def key_text(key: Any) -> str:
    return ":".join(key) if isinstance(key, tuple) else str(key)


def record(form: dict[str, Any], option: str, value: Any, is_plain: bool = True) -> None:
    """Adds a value, or a dict of them by type. A plain one means the same to import."""
    by_key = value if isinstance(value, Mapping) else {"": value}
    texts = {key_text(key): [*map(str, as_list(own))] for key, own in by_key.items()}
    if not any(texts.values()) or len(json.dumps(texts)) > MAX_VALUE_BYTES:
        return
    if is_plain and list(texts) == [""] and not any("," in text for text in texts[""]):
        form[option] = ",".join(texts[""])
    else:
        form[OWN] = form.get(OWN, {}) | {option: texts}
