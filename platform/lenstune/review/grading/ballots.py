"""Everyone's grades side by side, and the verdicts of Petrillo et al. (2019, section 4.3)."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from lenstune.errors import UserError, suggestion
from lenstune.review.grading.marks import Mark, Standing, StoredMark, grader_key

__all__ = [
    "ABSENT",
    "MAYBE",
    "NO",
    "RULES",
    "VOTES",
    "YES",
    "Ballots",
    "Rule",
    "check_rule",
    "is_lens",
]

ABSENT, NO, MAYBE, YES = -1, 0, 1, 2
VOTES = {"Yes": YES, "Maybe": MAYBE, "No": NO, "A": YES, "B": MAYBE, "C": MAYBE, "X": NO}

Rule = Literal["conservative", "inclusive"]
RULES: tuple[Rule, ...] = ("conservative", "inclusive")


def is_lens(votes: np.ndarray, rule: Rule) -> np.ndarray:
    """The verdict on each row of (objects, graders), from those who graded it.

    Of the paper's three graders, `inclusive` needs two Maybes or better, and `conservative` three
    Maybes, or a Yes and a Maybe. For any number that is: two thirds in favour, and for
    `conservative` also a mean of Maybe, with a Yes if there are fewer than three graders.
    """
    graders, favour = (votes != ABSENT).sum(axis=1), (votes > NO).sum(axis=1)
    inclusive = (3 * favour >= 2 * graders) & (graders > 0)
    if rule == "inclusive":
        return inclusive
    firm = np.maximum(votes, NO).sum(axis=1) >= MAYBE * graders
    return inclusive & firm & ((graders >= 3) | (votes == YES).any(axis=1))


@dataclass(frozen=True)
class Ballots:
    """`marks` has a row for each of the sorted `subjects`, with each grader's last word on it.

    A subject may have no grade, if it has only been kept in the grid or commented on.
    `steered` counts those that someone judged because other grades or a likeness brought them up.
    """

    graders: tuple[str, ...]
    subjects: np.ndarray
    marks: list[list[Standing]]
    steered: int = 0

    @classmethod
    def collect(cls, entries: Sequence[StoredMark], subjects: np.ndarray) -> Self:
        """`subjects` numbers what each entry grades. Those with a negative number are left out."""
        history: dict[tuple[int, str], list[Mark]] = defaultdict(list)
        names: dict[str, str] = {}
        for entry, subject in zip(entries, subjects.tolist(), strict=True):
            if subject >= 0:
                history[subject, key := grader_key(entry.grader)].append(entry.mark)
                names.setdefault(key, entry.grader)
        last = {pair: Standing.of(marks) for pair, marks in history.items()}
        said = [pair for pair, standing in last.items() if standing != Standing()]
        marked, keys = sorted({subject for subject, _ in said}), sorted({key for _, key in said})
        marks = [[last.get((subject, key), Standing()) for key in keys] for subject in marked]
        judged = (pair for pair in said if last[pair].grade or last[pair].kept)
        steered = {pair[0] for pair in judged if any(mark.steered for mark in history[pair])}
        return cls(tuple(names[key] for key in keys), np.array(marked, int), marks, len(steered))

    def __len__(self) -> int:
        return len(self.subjects)

    @cached_property
    def votes(self) -> np.ndarray:
        votes = [[VOTES.get(mark.grade, ABSENT) for mark in row] for row in self.marks]
        return np.array(votes, int).reshape(len(self), len(self.graders))

    @property
    def graded(self) -> np.ndarray:
        return (self.votes != ABSENT).any(axis=1)

    @cached_property
    def awaited(self) -> np.ndarray:
        """As `votes`: whether the grader kept the subject in the grid, and has yet to grade it."""
        awaited = [[mark.awaits_grade for mark in row] for row in self.marks]
        return np.array(awaited, bool).reshape(self.votes.shape)

    @property
    def keepers(self) -> np.ndarray:
        return self.awaited.sum(axis=1)

    def unsettled(self, rule: Rule) -> np.ndarray:
        """Those that have a verdict, which the grades of their keepers could yet overturn."""
        least, most = (is_lens(np.where(self.awaited, v, self.votes), rule) for v in (NO, YES))
        return self.graded & (least != most)

    @property
    def only_kept(self) -> np.ndarray:
        return ~self.graded & (self.keepers > 0)

    @property
    def rejected(self) -> np.ndarray:
        """Only if nobody saw anything in it: a lens among the negatives would do harm."""
        return self.graded & (self.votes <= NO).all(axis=1) & (self.keepers == 0)


def check_rule(rule: Rule) -> None:
    if rule not in RULES:
        raise UserError(f"--rule cannot be {rule!r}. {suggestion(str(rule), RULES)}")
