"""Reports in headless Chromium, wide and narrow."""

import html
import json
import re
import shutil
import subprocess

import pytest

from reports import (
    SHOWN_FOLDER,
    SHOWN_NAMES,
    enlarged,
    report,
    train_with_hard_names,
    with_many_trials,
)
from training import SMALL_MODEL, graph_path

pytestmark = [
    pytest.mark.scores,
    pytest.mark.skipif(
        shutil.which("chromium") is None,
        reason="no chromium: `bash tools/setup/deps.sh install browser` gets it",
    ),
]

WIDTHS = (1200, 360)
CHROMIUM = [
    "chromium",
    "--headless",
    "--no-sandbox",  # which cannot start as root, nor in most containers
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--allow-file-access-from-files",
]
# Looks into each frame, and leaves what it found as the text of the page.
PROBE = """
function examine(frame) {
  const page = frame.contentDocument, all = [...page.querySelectorAll("*")];
  const outside = (inner, outer) => {
    const a = inner.getBoundingClientRect(), b = outer.getBoundingClientRect();
    return a.width > 0 && (a.left < b.left - 1 || a.right > b.right + 1);
  };
  const box = element => element.parentElement.closest("svg, .runs > div, .halves > div, body");
  const boxed = [...page.body.querySelectorAll("*")].filter(e => !e.closest(".scroll > *"));
  return {
    title: page.title,
    tags: [...new Set(all.map(e => e.localName))],
    attributes: [...new Set(all.flatMap(e => e.getAttributeNames()))],
    deadLinks: [...page.links].map(a => a.getAttribute("href"))
        .filter(to => to[0] != "#" || !page.getElementById(to.slice(1))),
    style: page.querySelector("style").textContent,
    loaded: frame.contentWindow.performance.getEntriesByType("resource").length,
    names: [...page.querySelectorAll("bdi")].map(e => e.textContent),
    hints: [...page.querySelectorAll("[title]")].map(e => e.title),
    overflowing: boxed.filter(e => outside(e, box(e))).map(e => e.outerHTML.slice(0, 80)),
    spare: page.documentElement.clientWidth - page.documentElement.scrollWidth,
    scrolling: [...page.querySelectorAll(".scroll")].filter(e => e.scrollWidth > e.clientWidth + 1)
        .length,
  };
}
onload = () => {
  document.body.textContent = JSON.stringify([...document.querySelectorAll("iframe")].map(examine));
};
"""
TAGS = """html head meta title style body header main footer nav section figure figcaption div p
h1 h2 h3 h4 a b i bdi code small span dl dt dd table thead tbody tr th td svg g path circle text
details summary"""
ATTRIBUTES = """lang charset http-equiv content name id class style title href scope colspan role
aria-label aria-hidden viewBox d x y cx cy r open"""


def examine(folder, sources):
    """What the browser makes of each page, at each width."""
    frames = ""
    sources = [source.replace("<details>", "<details open>") for source in sources]
    for i, source in enumerate(sources):
        # Without its policy, which would hide a script or a reference that got in.
        bare, removed = re.subn(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", source)
        assert removed == 1
        (folder / f"{i}.html").write_text(bare, encoding="utf-8")
        frames += "".join(f'<iframe src="{i}.html" width="{w}"></iframe>' for w in WIDTHS)
    probe = folder / "probe.html"
    probe.write_text(f"<!DOCTYPE html><script>{PROBE}</script><body>{frames}")
    command = [*CHROMIUM, f"--user-data-dir={folder / 'profile'}", "--dump-dom", probe.as_uri()]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    found = json.loads(html.unescape(re.search(r"<body>(.*)</body>", done.stdout, re.S)[1]))
    return [found[i : i + len(WIDTHS)] for i in range(0, len(found), len(WIDTHS))]


def test_names_stay_text_and_pages_stay_within_themselves(halograph, tmp_path):
    run, seeds = train_with_hard_names(halograph, tmp_path), tmp_path / "seeds"
    many = ("--runs", 2, "--metrics", "roc_auc,average_precision", "--tune-threshold")
    halograph("train", graph_path("multilabel"), *SMALL_MODEL, *many, "--epochs", 5, "-o", seeds)
    large = enlarged(run, tmp_path / "large", 100_000)
    splits = tmp_path / "splits"
    search = ("--search", "lr=0.1,0.01", "--splits", "0,1", "--split-fractions", "0.5,0.25,0.25")
    halograph("train", graph_path("directed"), *SMALL_MODEL, *search, "--epochs", 3, "-o", splits)
    trials = with_many_trials(splits / "split-0", tmp_path / "trials", 40)
    choices = [run], [seeds], [large], [run, seeds, run], [splits], [trials], [run, splits] * 25
    sources = [report(halograph, tmp_path, *runs)[0].source for runs in choices]
    spoilt = sources[0].replace(
        "<main>", "<main><script>document.title='ran'</script><p style='width:2000px'>wide</p>"
    )
    *pages, control = examine(tmp_path, [*sources, spoilt])
    assert all(of["title"] == "ran" and of["overflowing"] and of["spare"] < 0 for of in control)

    for views in pages:
        for view in views:
            assert view["title"].endswith(" · halograph")
            assert set(view["tags"]) <= set(TAGS.split())
            assert set(view["attributes"]) <= set(ATTRIBUTES.split())
            assert not view["deadLinks"] and not view["loaded"]
            assert not re.search(r"url\(|@import", view["style"])
            assert not view["overflowing"] and view["spare"] >= 0
    # On a wide screen, not even a table of one run needs to scroll.
    assert not any(wide["scrolling"] for wide, _ in (*pages[:3], *pages[4:6]))
    for view in (*pages[0], *pages[3]):
        assert set(SHOWN_NAMES) <= set(view["names"]) & set(view["hints"])
        assert any(name.endswith(SHOWN_FOLDER) for name in view["names"])
