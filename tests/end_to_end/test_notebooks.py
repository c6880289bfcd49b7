"""The example notebooks, run in a real kernel at the smallest sizes."""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("name", "pictures"), [("catalogue-to-report", 2), ("mocks-to-adapted-model", 4)]
)
def test_an_example_runs_and_shows_its_work_briefly(name, pictures, tmp_path):
    notebook = nbformat.read(EXAMPLES / f"{name}.ipynb", 4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    cells[0].source, changed = re.subn(r'"quick", \d+', '"smoke", 300', cells[0].source)
    assert changed == 1
    for cell in cells:
        # At this size a search would do without Ray, which has its own ways with a notebook.
        cell.source = cell.source.replace('lt.tune("finder",', 'lt.tune("finder", ray=True,')
        cell.source = cell.source.replace('settings={"steps": 600}, ', "")
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}, timeout=600).execute()

    outputs = [output for cell in cells for output in cell.outputs]
    assert [each.text for each in outputs if each.get("name") == "stdout"] == []
    shown = [each.data for each in outputs if "data" in each]
    assert sum("image/png" in each or "image/jpeg" in each for each in shown) == pictures
    assert max(len(each["text/plain"]) for each in shown) < 3000
    # The table of trials, which was redrawn as they ran.
    assert any(re.search(r"(\d+) of \1 done", each["text/plain"]) for each in shown)
    if name == "catalogue-to-report":
        assert (tmp_path / "report/index.html").is_file()
    else:
        assert shown[-1]["text/plain"] == "True"


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_saved_example_names_no_folder_of_the_machine_that_ran_it(path):
    texts = [
        output.get("text") or output.data["text/plain"]
        for cell in nbformat.read(path, 4).cells
        for output in cell.get("outputs", ())
    ]
    assert texts
    assert not [text for text in texts if re.search(r"(?<![\w.])/\w+/", text)]
