"""The manual's commands meet the real parsers, and its links lead somewhere.

Nothing is run here. The tests in `end_to_end` run the tutorials, and `.ci/run` builds the site.
"""

import re
import runpy
import shlex
from functools import cache
from itertools import dropwhile, takewhile
from pathlib import Path
from unittest.mock import patch

import pytest
from ray.dashboard.modules.job.cli import submit
from typer.main import get_command

import lenstune
from lenstune.cli.app import app
from lenstune.mocks.finder.orders import finder_recipe
from lenstune.mocks.orders import with_changes
from lenstune.mocks.substructure.recipe import SubstructureRecipe
from lenstune.searches.planned import open_inputs
from lenstune.searches.planning import SearchRequest
from lenstune.searches.space import built_in_spaces, load_space
from lenstune.settings import parse_assignments
from lenstune.stamps.grid import split_bands
from lenstune.stamps.instrument import load_instrument
from lenstune.tasks.registry import task_class

from .tutorials import BLOCK

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PLATFORM = get_command(app)

START = re.compile(r"(?<!\S)(platform [a-z]|ray job submit|(benchmarks|tools|jobs)/\w+\.py)")
PLACEHOLDER = re.compile(r"[A-Z][A-Z_=]*")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def commands_in(text):
    """Each command's words, and whether it is in a code block, where it must be whole."""
    lines = [
        (line, True)
        for language, block in BLOCK.findall(text)
        if language not in ("python", "yaml")
        for line in block.replace("\\\n", " ").splitlines()
    ]
    for span in re.findall(r"`([^`]+)`", BLOCK.sub("", text).replace("\n", " ")):
        name, _, rest = span.partition(" ")
        # As in `ensemble-score --experiment`.
        short = name in PLATFORM.commands and rest.startswith("--")
        lines.append(("platform " * short + span, False))
    for line, whole in lines:
        for part in re.split(r"\s(?:&&|\|\|?)\s", re.sub(r"(^|\s)#.*", "", line)):
            if start := START.search(part):
                words = shlex.split(part[start.start() :])
                yield list(takewhile(lambda word: not re.match(r"&$|\d?>|…", word), words)), whole


def check(words, whole):
    if words[:3] == ["ray", "job", "submit"]:
        if not whole and not START.search(" ".join(words[3:])):
            words = [*words, "platform"]
        entrypoint = submit.make_context("submit", words[3:]).params["entrypoint"]
        words = dropwhile(lambda word: word in ("env", "python") or "=" in word, entrypoint)
    program, *arguments = words
    if program == "platform":
        check_arguments(PLATFORM, arguments, whole)
        return
    assert (ROOT / program).is_file(), f"there is no {program}"
    if program.startswith("jobs/"):
        command, space = job(program)
        check_arguments(command, arguments, whole, space)
    else:
        # Importing a benchmark takes seconds, and some need packages of their own.
        source = (ROOT / program).read_text()
        for option in (word for word in arguments if word.startswith("--")):
            assert f'"{option}"' in source, f"{program} has no {option}"


@cache
def job(path):
    """The parser that a job would run, and the search space that it names."""
    with patch("lenstune.cli.running.run") as run:
        runpy.run_path(str(ROOT / path), run_name="__main__")
    (its_app,) = run.call_args.args
    given = getattr(its_app.registered_commands[0].callback.__wrapped__, "args", ())
    return get_command(its_app), next(iter(given), None)


def check_arguments(command, arguments, whole, space=None):
    while hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
        name, *arguments = arguments
        assert name in command.commands, f"there is no command {name}"
        command = command.commands[name]
    if arguments == ["--help"]:
        return
    if whole:
        assert not hasattr(command, "commands"), "no command is named"
        values = command.make_context(command.name, arguments).params
    else:
        values = parse_fragment(command, arguments)

    spaces = [space or values.get("space"), *(values.get("methods") or "").split(",")]
    spaces = [name for name in spaces if is_built_in(name)]
    for name in spaces:
        load_space(name)
    if is_built_in(values.get("instrument")):
        load_instrument(values["instrument"])
    if whole and values.get("assignments"):
        check_settings(command.name, values, spaces)


def parse_fragment(command, arguments):
    """Running text may leave out what is required, end at an option, and write N for a value."""
    valued = [name for p in command.params if not getattr(p, "is_flag", True) for name in p.opts]
    if arguments and arguments[-1] in valued:
        arguments = [*arguments, "VALUE"]
    context = command.context_class(command)
    given, extra, _ = command.make_parser(context).parse_args(arguments)
    assert not extra, f"{extra} is left over"
    return {
        parameter.name: parameter.process_value(context, value)
        for parameter in command.params
        if isinstance(value := given.get(parameter.name), str) and not PLACEHOLDER.fullmatch(value)
    }


def is_built_in(name):
    return bool(name) and "." not in name and not PLACEHOLDER.fullmatch(name)


def check_settings(command, values, spaces):
    """Plan the mocks or the search, as if the user's stamps and models were not given."""
    preset = values.get("preset")

    def recipe(task):
        if task == "substructure":
            return SubstructureRecipe.preset(preset)
        instrument = values["instrument"] if is_built_in(values["instrument"]) else None
        return finder_recipe(preset, instrument, split_bands(values["bands"]))

    if command in ("substructure", "finder", "survey"):
        with_changes(recipe(command), None, {}, parse_assignments(values["assignments"] or ()))
    for name in spaces:
        space, changes = load_space(name), parse_assignments(values["assignments"])
        task = values["task"] or ("finder" if values.get("start") == "kids-r" else space.task)
        request = SearchRequest(space, name, task, preset, changes)
        instrument = values["instrument"] if is_built_in(values["instrument"]) else None
        survey = open_inputs(instrument=instrument, bands=values["bands"])
        request.plan(task_class(task)(survey, request), {})


def faults_in_commands(text):
    for words, whole in commands_in(text):
        try:
            check(words, whole)
        except Exception as error:
            yield f"{shlex.join(words)}: {getattr(error, 'format_message', error.__str__)()}"


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page, text):
    for link in re.findall(r"\]\(((?!\w+:)[^)\s]+)\)", BLOCK.sub("", text)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def full_names(command, name):
    if not hasattr(command, "commands"):
        yield name
    for word, each in getattr(command, "commands", {}).items():
        yield from full_names(each, f"{name} {word}")


@each_page
def test_every_command_is_accepted(page):
    assert list(faults_in_commands(page.read_text())) == []


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    assert list(broken_links(page, page.read_text())) == []


def test_the_changelog_s_links_do_too():
    page = ROOT / "CHANGELOG.md"
    assert list(broken_links(page, page.read_text())) == []


def test_the_reference_has_every_command_job_and_variable():
    source = "".join(path.read_text() for path in ROOT.glob("platform/lenstune/**/*.py"))
    names = {
        *full_names(PLATFORM, "platform"),
        *(f"jobs/{path.name}" for path in ROOT.glob("jobs/*.py")),
        *re.findall(r"LENSTUNE_[A-Z_]+", source),
    }
    reference = (ROOT / "docs/reference/commands.md").read_text()
    assert {name for name in names if not re.search(f"`{name}[` ]", reference)} == set()


def test_every_built_in_space_is_described():
    page = (ROOT / "docs/reference/search-spaces.md").read_text()
    assert [name for name in built_in_spaces() if f"`{name}`" not in page] == []


def test_the_readme_leads_to_the_front_page_and_that_to_every_other():
    front = ROOT / "docs/index.md"
    assert "(docs/index.md)" in PAGES[0].read_text()
    others = [page.relative_to(front.parent) for page in PAGES[1:] if page != front]
    assert [page for page in others if f"({page})" not in front.read_text()] == []


def test_the_python_reference_has_every_public_name():
    page = (ROOT / "docs/reference/api.rst").read_text()
    assert sorted(re.findall(r"^\.\. auto\w+:: (\w+)", page, re.MULTILINE)) == lenstune.__all__


def block(line):
    return f"1. A step:\n\n   ```sh\n   {line}\n   ```\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Run `platform workspace` or `platform\nscore`.", "no command score"),
        ("`platform cluster restart`", "no command restart"),
        ("`platform report --best`", "--best"),
        ("`ensemble-score --model`", "--model"),
        ("`platform tune finder --trials many`", "--trials"),
        ("`platform tune dann`", "built-in search space"),
        ("`platform report scores.fits report`", "left over"),
        ("`jobs/tune_dann.py`", "no jobs/tune_dann.py"),
        (block("pip install uv && uv run platform demo --preset paper  # why"), "paper"),
        (block("platform report scores.fits"), "--output"),
        (block("platform mocks finder --count 9 --output o \\\n --instrument jwst"), "jwst"),
        (block("platform mocks substructure --count 9 --output o --set halo.size=1"), "size"),
        (block("platform tune adda --set source.step=5"), "unknown key step"),
        (block("platform tune finder --set mocks.lens.mass=1"), "unknown key mass"),
        (block("platform compare-uda --set steps=-1"), "steps"),
        (block("ray job submit jobs/tune_adda.py --preset smoke"), "--preset"),
        (block("ray job submit jobs/tune_adda.py -- --set stepz=1"), "stepz"),
        (block("ray job submit -- env A=1 jobs/ensemble_score.py a --images b"), "--output"),
        (block("OMP_NUM_THREADS=1 python benchmarks/real_lenses.py --epochs 3"), "--epochs"),
        (block("python tools/missing.py"), "no tools/missing.py"),
    ],
)
def test_a_wrong_command_is_caught(text, cause):
    (fault,) = faults_in_commands(text)
    assert cause in fault.partition(": ")[2]


def test_a_broken_link_is_caught():
    links = ["docs/gone.md", "docs/glossary.md#gone", "#gone"]
    sound = ["docs/glossary.md#false-positive-rate", "#manual", "https://example.org/gone"]
    text = " ".join(f"[a]({link})" for link in links + sound)
    assert list(broken_links(PAGES[0], text)) == links
