"""A user compares the manual's own method with the baselines, on folders of their own pictures."""

import re
import shutil
from pathlib import Path
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from lenstune.searches.folder import SearchFolder

CHECKOUT = Path(__file__).parents[2]
OPTIONS = ["--methods", "entropy.yaml", "--seeds", 2]
OPTIONS += ["--preset", "smoke", "--source", "source", "--target", "target", "--experiment", "mine"]
OPTIONS += ["--set", "source.steps=60", "--set", "data.test=60"]
CLASSES = ["=disc", "ring $1_a$"]


def draw(folder, noise, rng):
    radius = np.hypot(*np.mgrid[-11.5:12, -11.5:12])
    for name, shape in zip(CLASSES, (radius < 5, abs(radius - 6) < 1.5), strict=True):
        (folder / name).mkdir(parents=True)
        for number in range(100):
            pixels = np.clip(90 + 60 * shape + rng.normal(0, noise, shape.shape), 0, 255)
            Image.fromarray(pixels.astype(np.uint8)).save(folder / name / f"{number}.jpg")


@pytest.fixture(scope="module", params=["here", pytest.param("job", marks=pytest.mark.deployment)])
def way(request):
    """The comparison runs in this process, or as the job on a Ray cluster."""
    return request.param


@pytest.fixture(scope="module")
def user(way, new_user):
    return new_user()


@pytest.fixture(scope="module")
def compare_uda(request, way, user):
    if way == "here":
        return lambda: user.run_here("compare-uda", *OPTIONS, "--no-ray")
    ray = request.getfixturevalue("shared_ray")

    def run_job():
        job = ["python", CHECKOUT / "jobs/compare_uda.py", *OPTIONS]
        with ray.running_trials():
            user.run(*job, PYTHONPATH=user.python_path, **ray.variables)

    return run_job


@pytest.fixture(scope="module")
def compared(user, compare_uda):
    manual = (CHECKOUT / "docs/how-to/extend.md").read_text().partition("## Your own method")[2]
    for name, language in {"my_method.py": "python", "entropy.yaml": "yaml"}.items():
        code = re.search(f"```{language}\n(.*?) *```", manual, re.S)[1]
        (user.folder / name).write_text(dedent(code))
    for domain, noise in {"source": 20, "target": 90}.items():
        draw(user.folder / f"{domain}-pictures", noise, np.random.default_rng(0))
        user.run_here("import-stamps", f"{domain}-pictures", "--output", domain)
    compare_uda()
    printed = user.run_here("compare", "mine", "--output", "tables")
    return user.folder / "tables", printed


def test_the_figures_are_those_of_the_predictions(compared):
    folder, printed = compared
    figures = pd.read_csv(folder / "figures.csv").query("test == 'target'")
    assert set(figures["seeds"]) == {2}
    assert set(zip(figures["method"], figures["oracle"], strict=True)) == {
        ("source only", False),
        ("batch-norm", False),
        ("entropy", False),
        ("entropy", True),
        ("target labels", True),
    }
    assert set(figures["steps"]) == {66}

    each = pd.read_csv(folder / "predictions-target.csv")
    ring, accuracies = f"p_{CLASSES[1]}", {}
    for row in figures.itertuples():
        title = f"{row.method}, {row.start}{', oracle' * row.oracle}"
        seeds = [seed for _, seed in each[each["model"] == title].groupby("seed")]
        truths = [(seed["label"] == CLASSES[1], seed[ring]) for seed in seeds]
        accuracies[title] = np.mean([np.mean(truth == (p > 0.5)) for truth, p in truths])
        assert row.accuracy == pytest.approx(accuracies[title])
        assert row.auc == pytest.approx(np.mean([roc_auc_score(*pair) for pair in truths]))
        assert not np.array_equal(truths[0][1], truths[1][1])
        assert title in printed
    for row in pd.read_csv(folder / "differences.csv").itertuples():
        gain = (
            accuracies[f"{row.method}, {row.start}{', oracle' * row.oracle}"]
            - accuracies[row.baseline]
        )
        assert row.accuracy_gain == pytest.approx(gain, abs=1e-9)


def test_the_pictures_were_learnt_and_names_stay_text(compared):
    folder, _ = compared
    figures = pd.read_csv(folder / "figures.csv")
    assert figures.query("test == 'source' and method == 'source only'")["auc"].min() > 0.95
    assert set(pd.read_csv(folder / "confusion.csv")["true"]) == {"'=disc", CLASSES[1]}
    assert r"Accuracy (\%)" in (folder / "tables.tex").read_text()
    assert all((folder / f"{name}.pdf").is_file() for name in ("roc", "confusion", "features"))


def test_searches_share_their_source_models_and_can_be_compared_too(compared, user):
    names = ["mine-plain-source-only", "mine-plain-entropy"]
    weights = [
        SearchFolder.named(user.workspace, name).model_folder("source-zoom") / "weights.safetensors"
        for name in names
    ]
    assert weights[0].read_bytes() == weights[1].read_bytes()
    user.run_here("compare", *names, "--output", "searches")
    rows = pd.read_csv(user.folder / "searches/figures.csv").query(
        "not oracle and test == 'target'"
    )
    assert sorted(rows["method"]) == sorted(
        ["source model", "source only", "my_method:Entropy"] * 2
    )
    assert set(rows["seeds"]) == {1}


def test_it_resumes_with_only_what_is_missing(compared, user, compare_uda):
    search = SearchFolder.within(user.workspace.comparisons, "mine")

    def models():
        files = {
            t.name: search.model_folder(t.name) / "weights.safetensors" for t in search.trials()
        }
        return {name: (file.stat().st_mtime_ns, file.read_bytes()) for name, file in files.items()}

    before, lost = models(), "batch-norm-plain-zoom-seed-2"
    shutil.rmtree(search.trial_folder(lost))
    compare_uda()
    after, runs = models(), user.runs("mine")[1]
    assert after.pop(lost)[1] == before.pop(lost)[1]
    assert after == before
    assert len(runs) == len(before) + 2
    assert {run.data.tags.get("role") for run in runs} == {None, "source", "trial", "baseline"}
