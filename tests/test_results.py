"""The overview of the results shows only what the other results pages hold."""

import json
import re
import runpy
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).parents[1]
RESULTS = ROOT / "docs/results"
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def test_each_headline_figure_stands_on_the_page_that_it_links_to():
    overview = (RESULTS / "index.md").read_text().partition("\n## ")[0]
    rows = re.findall(r"^\|(.+)\| \[.+\]\(([\w.-]+).*\) \|$", overview, re.MULTILINE)
    assert len(rows) == overview.count("\n|") - 2
    for claim, page in rows:
        measured = NUMBER.findall((RESULTS / page).read_text())
        assert set(NUMBER.findall(claim)) <= set(measured), claim


def test_the_plots_were_drawn_from_the_tables_as_they_are_now():
    plots = runpy.run_path(str(ROOT / "tools/plot_results.py"))["plots"]()
    assert set(plots) == set(ROOT.glob("docs/images/results-*.png"))
    for path, (_, tables) in plots.items():
        with Image.open(path) as picture:
            assert json.loads(picture.text["Description"]) == tables, "run tools/plot_results.py"
