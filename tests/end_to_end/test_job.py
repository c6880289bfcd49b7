"""The three entry points together: a job adapts a finder, the UI shows it, and it scores."""

import re
import shutil
from pathlib import Path

import pytest
from astropy.table import Table
from playwright.sync_api import expect, sync_playwright

from lenstune.cluster.local.ports import free_port

from ..tutorials import commands_in

CHECKOUT = Path(__file__).parents[2]
EXPERIMENT = "adda-finder-smoke"
TUTORIAL = commands_in("first-search.md", {"job submit": "--preset smoke --trials 1"})

pytestmark = pytest.mark.deployment


@pytest.fixture(scope="module")
def address(user):
    """The option that names a cluster which runs for this module."""
    ray = free_port()
    ports = ["--ray-port", ray, "--mlflow-port", free_port()]
    try:
        user.run(*TUTORIAL["cluster start"], *ports, cwd=CHECKOUT)
        yield "--address", f"http://127.0.0.1:{ray}"
    finally:
        user.run(*TUTORIAL["cluster stop"])


@pytest.fixture(scope="module")
def ui(user, address):
    """The address of the search's runs, as the job printed it."""
    survey = ["--count", 300, "--preset", "smoke", "--instrument", "des", "--output", "survey"]
    user.run_here("mocks", "survey", *survey)
    images = ["--images", "survey/images", "--output", "target"]
    user.run_here("cutouts", "survey/catalogue.fits", *images)

    options = ["--preset", "smoke", "--task", "finder", "--target", user.folder / "target"]
    output = user.run("ray", "job", "submit", *address, "jobs/tune_adda.py", "--", *options)
    assert "share above 0.5" in output
    assert "token=" not in output
    assert "ImplicitFunc" in user.run("ray", "list", "actors", *address)
    return re.search(r"In MLflow: (http://127.0.0.1:\d+/\S+)", output)[1]


def test_the_tutorial_s_job_fits_the_mocks_and_trains_on_their_twin(user, address):
    assert list(TUTORIAL) == [
        "cluster start",
        "job submit",
        "compare",
        "provenance",
        "cluster stop",
    ]
    submit = TUTORIAL["job submit"]
    output = user.run(*submit[:3], *address, *submit[3:])
    assert [
        each for each in ("In MLflow:", "Einstein radius", "Returned") if each not in output
    ] == []
    runs = {run.data.tags.get("role"): run for run in user.runs("first")[1]}
    assert runs["twin"].data.params["train_on"] == runs["trial"].data.params["train_on"] == "twin"
    assert runs["trial"].info.status == "FINISHED"

    user.run_here(*TUTORIAL["compare"][1:])
    assert {"roc.png", "tables.tex"} <= {path.name for path in user.folder.glob("comparison/*")}
    (user.folder / "lenstune-home").symlink_to(user.workspace.root)
    assert "first" in user.run_here(*TUTORIAL["provenance"][1:])


def test_scoring_uses_the_latest_finder_search(user, ui):
    files = ["survey/catalogue.fits", "--images", "survey/images", "--output", "scores.csv"]
    assert f"latest finder search, {EXPERIMENT}" in user.run("platform", "ensemble-score", *files)
    scores = Table.read(user.folder / "scores.csv")
    assert len(scores) == 300
    assert set(scores["status"]) == {"ok"}


def test_a_browser_finds_the_search_its_trials_their_curves_and_the_plots(user, ui):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    runs = {run.data.tags.get("trial", EXPERIMENT): run.info for run in user.runs(EXPERIMENT)[1]}
    experiment = ui.partition("?")[0]
    expect.set_options(timeout=90_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        with browser.new_page() as stranger:
            stranger.goto(experiment, timeout=90_000)
            expect(stranger.get_by_text("Open the whole link")).to_be_visible()

        page = browser.new_page()
        page.set_default_timeout(90_000)
        page.goto(re.search(r"\S+#token=\w+", user.run("platform", "cluster", "status"))[0])
        page.goto(ui)
        page.locator(".ag-row").get_by_role("link", name=EXPERIMENT).first.click()
        expect(page.get_by_text("trial-000").first).to_be_visible()
        expect(page.get_by_text("(chosen").first).to_be_visible()
        assert "token" not in page.url

        page.goto(f"{experiment}/{runs['source-zoom'].run_id}/model-metrics")
        expect(page.get_by_text("target_lens_share").first).to_be_visible()
        expect(page.locator(".js-plotly-plot .scatterlayer .js-line").first).to_be_attached()

        page.goto(f"{experiment}/{runs[EXPERIMENT].run_id}/artifacts")
        page.get_by_text("leaderboard.csv").first.click()
        expect(page.get_by_text("source-no-zoom").first).to_be_visible()
        with page.expect_download() as download:
            page.locator("[data-component-id$='artifactview.tsx_337']").click()
        assert "source-no-zoom" in download.value.path().read_text()
        for plot in ("roc.png", "mocks.png"):
            page.get_by_text(plot).first.click()
            page.wait_for_function("[...document.images].some(image => image.naturalWidth > 1000)")
