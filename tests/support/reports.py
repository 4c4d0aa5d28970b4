"""What the tests of report.html share: reading a page, and runs that are hard to show."""

import csv
import json
import math
import re
import shutil
from xml.etree import ElementTree

from training import read_summary

NAMES = [
    "<script>document.title='ran'</script>",
    '"><img src=x onerror="document.title=\'ran\'">',
    "</title></svg></style>' onmouseover='x",
    "a &amp; b & c %s %n",
    "\u202eturned \u05e9\u05dc\u05d5\u05dd\u200f",
    "W" * 300 + "end",
]
# As a page shows them.
SHOWN_NAMES = [
    *NAMES[:4],
    "\\u202eturned \u05e9\u05dc\u05d5\u05dd\\u200f",
    "W" * 120 + "…" + "W" * 117 + "end",
]
# The last character is a byte that is not UTF-8.
FOLDER = '<i id="x">&lt;\'\u202e' + "n" * 100 + "\udcff"
SHOWN_FOLDER = '<i id="x">&lt;\'\\u202e' + "n" * 100 + "\ufffd"


def percent(fraction):
    return "–" if math.isnan(fraction) else f"{100 * fraction:.2f}%"


def text_of(element):
    return " ".join("".join(element.itertext()).split())


class Page:
    """A report, read strictly: it must be UTF-8, and all its elements must nest."""

    def __init__(self, path):
        self.source = path.read_bytes().decode()
        self.root = ElementTree.fromstring(re.sub(r"(<meta [^>]*)>", r"\1/>", self.source))
        assert not re.search(r"\b-?(nan|inf)\b", self.source)

    def find(self, section, path="."):
        start = "header" if section == "header" else f"section[@id='{section}']"
        return self.root.findall(f".//{start}/{path}")

    def text(self, section):
        return text_of(self.find(section)[0])

    def rows(self, section, table=0):
        body = self.find(section, ".//tbody")[table]
        return [[text_of(cell) for cell in row] for row in body]

    def all_rows(self, section):
        """Of all its tables, also those that are folded away."""
        return [[text_of(cell) for cell in row] for row in self.find(section, ".//tbody/tr")]

    def warnings(self):
        return [text_of(line) for line in self.find("header", "p[@class='warning']")]

    def chart(self, section, index):
        """The picture, and what turns a place in it into values, going by the axes' labels."""
        svg = self.find(section, ".//svg[@class='chart']")[index]

        def scale(name, offset):
            ticks = [tick for tick in svg.iter("text") if tick.get("class") == name]
            places = [float(tick.get(name)) - offset for tick in ticks]
            values = [float(tick.text.strip("%").replace(",", "")) for tick in ticks]
            slope = (values[-1] - values[0]) / (places[-1] - places[0])
            return lambda place: values[0] + slope * (float(place) - places[0])

        across, up = scale("x", 0), scale("y", 4)
        return svg, lambda x, y: (across(x), up(y))

    def lines(self, section, chart):
        """The points of each line of a chart."""
        svg, values = self.chart(section, chart)
        paths = [line.get("d") for line in svg.findall("g/path")]
        return [[values(*at) for at in re.findall(r"[ML](\S+) ([\d.]+)", d)] for d in paths]

    def marks(self, section, chart, kind):
        """The points that have a dot, or a ring."""
        svg, values = self.chart(section, chart)
        circles = svg.findall(f"g/circle[@class='{kind}']")
        return sorted(values(circle.get("cx"), circle.get("cy")) for circle in circles)


def report(halograph, folder, *runs):
    """Returns the page, and the notices."""
    process = halograph("report", *runs, "-o", folder / "page.html", "--force")
    return Page(folder / "page.html"), process.stderr


def train_with_hard_names(halograph, folder):
    """Returns a run, inside `folder`, whose classes, input and own name could be markup."""
    nodes, edges, run = folder / "nodes.csv", folder / "<b>edges&.csv", folder / FOLDER
    with nodes.open("w", newline="", encoding="utf-8") as file:
        rows = [[i, i % 6 + i % 7, i % 5, NAMES[i % 6]] for i in range(120)]
        csv.writer(file).writerows([["id", "a", "b", "label"], *rows])
    edges.write_text("source,target\n" + "".join(f"{i},{(i + 6) % 120}\n" for i in range(120)))
    tables = ("--edges", edges, "--features", nodes, "--labels", nodes, "--label-column", "label")
    small = ("--layers", 2, "--hidden", 8, "--epochs", 12, "--eval-every", 3, "--threads", 1)
    halograph("train", *tables, *small, "-o", run)
    return run


def altered(run, copy, **fields):
    """A copy of a run with other fields in its summary. None removes one."""
    shutil.copytree(run, copy)
    summary = read_summary(copy) | fields
    kept = {key: value for key, value in summary.items() if fields.get(key, 0) is not None}
    (copy / "summary.json").write_text(json.dumps(kept))
    return copy


def enlarged(run, copy, epochs):
    """A copy that claims 300 GPUs and many epochs, with one spike in its loss and one gap."""
    ranks = range(300)
    phases = read_summary(run)["phases"]
    pairs = [[1000 * (60 * a + b) for b in range(60)] for a in range(60)]
    altered(
        run,
        copy,
        ranks=len(ranks),
        epochs=epochs,
        phase_seconds={name: [1 + rank % 10 for rank in ranks] for name in phases},
        peak_rss_mb=[100 + rank for rank in ranks],
        peak_device_mb=[1000 + rank for rank in ranks],
        halo_bytes=sum(map(sum, pairs)),
        traffic={"first_epoch": 7, "group_ranks": 5, "halo_bytes": pairs},
    )
    losses = {1234: 9, 2: "null", 3: "1e999"}
    lines = (f'{{"epoch":{n},"loss":{losses.get(n, 1)}}}\n' for n in range(1, epochs + 1))
    (copy / "metrics.jsonl").write_text("".join(lines))
    return copy


def with_many_trials(run, copy, count):
    """A copy of a search, in which trial K scored K / count, and the last one won."""
    shutil.copytree(run, copy)
    record = json.loads((copy / "search.json").read_text())
    record["trials"] = [
        record["trials"][0]
        | {"status": "winner" if k == count else "finished", "val": {"micro_f1": k / count}}
        | {"command": f"--model gcn --hidden {k} --fanouts <i>"}
        for k in range(1, count + 1)
    ]
    (copy / "search.json").write_text(json.dumps(record))
    return copy
