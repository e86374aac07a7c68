"""Compares the numbers and decisions of two reports whose wording may differ."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import takewhile
from textwrap import shorten

from trialtest.audit.report_text import TextBlock

# Every release keeps these phrases, since they are how a report states a decision or a status.
_DECISION = (
    r"Null (?:not )?rejected|The trial (?:gives evidence of|does not show) this"
    r"|No boundary was met|The boundary for \w+ was met|[Pp]rotocol (?:was )?not locked"
    r"|amended (?:once|twice)|after someone had been unblinded"
    r"|Dry run with dummy arms|DUMMY ARMS"
)
_NUMBER = r"(?:[<>] ?|below |above )?[-−–+]?(?:∞|\.?\d(?:[,.]?\d)*(?:[Ee][-−]?\d+)?%?)"
_FACT = re.compile(rf"{_DECISION}|\b[0-9a-f]{{64}}\b|{_NUMBER}")
# A release that adds a section, a table or a figure renumbers those after it.
_SECTION_NUMBER = re.compile(r"^[1-9]\d?(\.[1-9]\d*)? ")
_EXHIBIT_NUMBER = re.compile(r"^(Table|Figure) [1-9]\d*\. ")
_CONTEXT_WORD_COUNT = 3


@dataclass(frozen=True)
class ChangedPassage:
    """Consecutive blocks that differ between the stored report and today's rendering."""

    stored: str
    rendered: str

    def __str__(self) -> str:
        sides = [self.stored.split(), self.rendered.split()]
        equal_words = takewhile(bool, map(str.__eq__, *sides, strict=False))
        start = max(0, sum(equal_words) - _CONTEXT_WORD_COUNT)
        stored, rendered = (shorten(" ".join(words[start:]), 200) for words in sides)
        return f"“{stored}” -> “{rendered}”"


def find_changed_passages(
    stored: Sequence[TextBlock], rendered: Sequence[TextBlock]
) -> list[ChangedPassage]:
    before, after = ([_strip_numbering(block) for block in side] for side in (stored, rendered))
    opcodes = SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return [
        ChangedPassage(" ".join(before[start:end]), " ".join(after[other_start:other_end]))
        for operation, start, end, other_start, other_end in opcodes
        if operation != "equal"
    ]


def find_altered_facts(passages: Iterable[ChangedPassage]) -> Iterator[str]:
    """Stored numbers and decisions that the rendered passage lacks, or has in another order."""
    for passage in passages:
        remaining = iter(_FACT.findall(passage.rendered))
        for fact in _FACT.findall(passage.stored):
            if fact not in remaining:
                yield f"{fact} is not supported: {passage}"
                break


def find_omitted_facts(
    stored: Sequence[TextBlock], rendered: Sequence[TextBlock], headline_texts: Iterable[str]
) -> Iterator[str]:
    """Decisions, and numbers of `headline_texts`, that a section of the stored report lacks.

    Any other number that only `rendered` has may be an addition of this release.
    """
    headline_numbers = set(_FACT.findall(" ".join(headline_texts)))
    stored_sections = _group_facts_by_section(stored)
    all_stored = [fact for facts in stored_sections.values() for fact in facts]
    for title, facts in _group_facts_by_section(rendered).items():
        available = stored_sections.get(title, all_stored)
        for fact in dict.fromkeys(facts):
            required_count = (
                facts.count(fact) if re.fullmatch(_DECISION, fact) else fact in headline_numbers
            )
            if available.count(fact) < required_count:
                yield f"{fact} is missing from “{title}”"


def _group_facts_by_section(blocks: Iterable[TextBlock]) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = defaultdict(list)
    title = "the first page"
    for block in blocks:
        if block.tag == "h2":
            title = _strip_numbering(block)
        sections[title] += _FACT.findall(_strip_numbering(block))
    return sections


def _strip_numbering(block: TextBlock) -> str:
    is_heading = block.tag in ("h2", "h3") or block.region == "contents"
    return (_SECTION_NUMBER if is_heading else _EXHIBIT_NUMBER).sub("", block.text)
