"""What the tutorials tell a reader to type, for the tests that run it."""

import re
import shlex
from pathlib import Path
from textwrap import dedent

TUTORIALS = Path(__file__).parents[1] / "docs/tutorials"
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)


def code_in(page):
    return "".join(dedent(code) for _, code in BLOCK.findall((TUTORIALS / page).read_text()))


def commands_in(page, smaller):
    """Each command's words, in order, by a name such as "report" or "cluster start".

    `smaller` has options to add to some of them, which override the page's.
    """
    lines = [shlex.split(line) for line in code_in(page).splitlines()]
    commands = {name_in(words): words for words in lines}
    assert len(commands) == len(lines)
    for name, options in smaller.items():
        commands[name] += options.split()
    return commands


def name_in(words):
    return " ".join(words[1 : 3 if words[1] in ("cluster", "job", "mocks") else 2])
