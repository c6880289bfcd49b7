"""Sphinx's settings. `sphinx-build --fail-on-warning docs build/docs` makes the site."""

import inspect
import re
from collections.abc import Callable
from importlib import metadata
from typing import Any

from markdown_it import MarkdownIt
from sphinx.application import Sphinx

project = "lenstune"
release = metadata.version(project)
extensions = ["myst_parser", "sphinx.ext.autodoc"]

# A link to a heading is then the same here as on GitHub.
myst_heading_anchors = 4
# It would turn --option into a dash.
smartquotes = False
highlight_language = "text"

autodoc_member_order = "bysource"
autodoc_class_signature = "separated"
maximum_signature_line_length = 80
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = project
html_show_copyright = False
html_copy_source = False
html_static_path = html_css_files = ["site.css"]


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """The sidebar lists what each section of the front page links to.

    GitHub would show a toctree that was written there as a block of code.
    """
    if page != "index":
        return
    for section in source[0].split("\n## ")[1:]:
        title = section.partition("\n")[0]
        pages = re.findall(r"\]\(([\w/-]+)\.(?:md|rst)\)", section)
        lines = ["```{toctree}", ":hidden:", f":caption: {title}", "", *pages, "```"]
        source[0] += "\n" + "\n".join(lines) + "\n"


def with_arguments_listed(text: str, function: Callable[..., Any]) -> str:
    """Make a list item of each `name: meaning` line, with the indented lines under it."""
    name = f"(?:{'|'.join(inspect.signature(function).parameters)})"
    return re.sub(
        rf"^({name}(?:, {name})*): (.*(?:\n    .*)*)",
        lambda entry: f"\n- `{entry[1].replace(', ', '`, `')}`: {entry[2]}\n",
        text,
        flags=re.MULTILINE,
    )


def render_docstring(
    app: Sphinx, kind: str, name: str, thing: Any, options: Any, lines: list[str]
) -> None:
    """The docstrings are in Markdown, which autodoc would take for reStructuredText."""
    text = "\n".join(lines)
    if kind in ("function", "method"):
        text = with_arguments_listed(text, thing)
    if html := MarkdownIt("commonmark", {"html": False}).render(text):
        lines[:] = [".. raw:: html", "", *(f"   {line}" for line in html.splitlines()), ""]


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-docstring", render_docstring)
