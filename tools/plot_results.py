"""Draw the plots of docs/results/index.md from the tables of the other results pages.

Run it again when one of those tables changes. Each picture records the cells that it shows.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path

from lenstune.imaging.paper import COLOURS, PAGE, Plot, paper_style

DOCS = Path(__file__).parents[1] / "docs"
GREY = "0.55"

type Rows = list[dict[str, str]]


def table_under(page: str, heading: str, first_column: str) -> Rows:
    """The first table with that first column after that heading, without its markup."""
    section = (DOCS / "results" / page).read_text("utf-8").split(f"# {heading}\n")[1]
    text = section[section.index(f"| {first_column} |") :].partition("\n\n")[0]
    header, _, *rows = (
        [cell.strip() for cell in re.sub(r"[`*]", "", line).split("|")[1:-1]]
        for line in text.splitlines()
    )
    return [dict(zip(header, row, strict=True)) for row in rows]


def numbers(cell: str) -> list[float]:
    """As in "84 (76–93)". None is negative."""
    return [float(number) for number in re.findall(r"\d+(?:\.\d+)?", cell)]


def real_lenses(legacy: Rows, kids: Rows) -> Plot:
    plot = Plot.of_size(PAGE, 2.0)
    titles = "Legacy Surveys candidates", "KiDS candidates"
    for axes, title, rows in zip(plot.subplots(1, 2), titles, (legacy, kids), strict=True):
        for place, row in enumerate(rows):
            value, low, high = numbers(row["Recall at 5% false positives, %"])
            blind = re.search("baseline|alone", row["Ranked by"])
            colour = GREY if blind else COLOURS[0]
            axes.errorbar(value, place, xerr=[[value - low], [high - value]], fmt="o", color=colour)
        labels = [_label(row) for row in rows]
        axes.set_yticks(range(len(rows)), labels)
        axes.set(title=title, xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5))
        axes.set_xlabel("Found at 5% false positives, %")
        axes.grid(axis="x")
    return plot


def _label(row: dict[str, str]) -> str:
    return row["Ranked by"] + (f", against\n{row['Against'].lower()}" if "Against" in row else "")


def closing_the_gap(rows: Rows) -> Plot:
    title, *shifts = rows[0]
    accuracies = {row[title]: [numbers(row[shift])[0] for shift in shifts] for row in rows}
    styles = {
        "Unadapted": {"marker": "o", "color": GREY},
        "Trained on the twin": {"marker": "o", "color": COLOURS[1], "markerfacecolor": "white"},
        "The search's choice": {"marker": "o", "color": COLOURS[0], "markersize": 4},
        "With target labels, an oracle": {"marker": "|", "color": "black", "markersize": 14},
    }
    plot = Plot.of_size(PAGE, 2.2)
    axes = plot.subplots()
    axes.hlines(shifts, accuracies["Unadapted"], accuracies["The search's choice"], "0.8", zorder=1)
    for name, style in styles.items():
        axes.plot(accuracies[name], shifts, linestyle="none", label=name, **style)
    axes.set(xlabel=title, ylabel="Shift", xlim=(30, 100), ylim=(len(shifts) - 0.5, -0.5))
    axes.grid(axis="x")
    plot.legend(loc="outside upper center", ncols=len(styles))
    return plot


def ensembles(rows: Rows) -> Plot:
    def recalls(column: str) -> tuple[list[float], list[str]]:
        pairs = [(each, row["Seed"]) for row in rows for each in numbers(row[column])]
        return [recall for recall, _ in pairs], [seed for _, seed in pairs]

    plot = Plot.of_size(PAGE, 1.6)
    axes = plot.subplots()
    axes.plot(*recalls("Its members'"), "o", color=GREY, fillstyle="none", label="A member")
    axes.plot(*recalls("The ensemble's recall, %"), "o", label="The ensemble")
    axes.set(xlabel="Mock lenses found at 1% false positives, %", ylabel="Seed")
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(axis="x")
    plot.legend(loc="outside upper center", ncols=2)
    return plot


def plots() -> dict[Path, tuple[Callable[..., Plot], list[Rows]]]:
    """Each picture, with what draws it and from which tables."""
    surveys = [
        table_under("finders.md", f"Real lenses in {survey}", "Ranked by")
        for survey in ("the Legacy Surveys", "KiDS")
    ]
    gap = table_under("adaptation.md", "Closing the gap", "Accuracy on the target, %")
    seeds = table_under("finders.md", "Ensembles", "Seed")
    images = DOCS / "images"
    return {
        images / "results-real-lenses.png": (real_lenses, surveys),
        images / "results-closing-the-gap.png": (closing_the_gap, [gap]),
        images / "results-ensembles.png": (ensembles, [seeds]),
    }


if __name__ == "__main__":
    with paper_style():
        for path, (draw, tables) in plots().items():
            draw(*tables).savefig(path, dpi=150, metadata={"Description": json.dumps(tables)})
            print(path)
