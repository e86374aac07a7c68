"""Whether a rerun gives the stored results."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from trialtest.audit.meaning import Change
from trialtest.audit.result_keys import ANY_KEY, KeyTree

# Results are rounded to 12 digits, and the last of them may depend on the maths library.
RELATIVE = 1e-9
# What remains of a difference of equal sums. P-values may truly be smaller, so not for them.
NEAR_ZERO = 1e-13

_SENTENCES = frozenset({
    "assumes", "assumptions", "description", "estimate_method", "method_description", "note",
    "null_hypothesis", "population", "statistic_description", "title",
})  # fmt: skip


type KeyPath = tuple[str, ...]


@dataclass(frozen=True)
class ResultChange(Change):
    path: KeyPath
    """The segments of `key`, which cannot be split because an id may contain a dot."""


def differences(
    stored: object, rerun: object, *, same_release: bool, stored_keys: KeyTree | None = None
) -> list[ResultChange]:
    """Another release may add fields and reword sentences. The same one must repeat both.

    `stored_keys` are the keys that the release of `stored` wrote: none of them is an addition.
    """
    return list(_compare(stored, rerun, (), same_release, stored_keys))


def _compare(
    stored: object, rerun: object, key: KeyPath, strict: bool, known: KeyTree | None
) -> Iterator[ResultChange]:
    """`known` is None at a key that the release of `stored` did not write."""
    if isinstance(stored, dict) and isinstance(rerun, dict):
        for name in stored | rerun:
            child = known.get(name, known.get(ANY_KEY)) if known else None
            if name in stored:
                yield from _compare(stored[name], rerun.get(name), (*key, name), strict, child)
            elif rerun[name] is not None and (strict or child is not None or key == ("analyses",)):
                yield ResultChange(".".join((*key, name)), None, rerun[name], (*key, name))
    elif not strict and _may_differ(stored, rerun, key, is_new=known is None):
        return
    elif isinstance(stored, list) and isinstance(rerun, list) and len(stored) == len(rerun):
        child = known.get(ANY_KEY) if known else None
        for index, pair in enumerate(zip(stored, rerun, strict=True)):
            yield from _compare(*pair, (*key, str(index)), strict, child)
    elif not _equal(stored, rerun, key):
        yield ResultChange(".".join(key), stored, rerun, key)


def _may_differ(stored: object, rerun: object, key: KeyPath, *, is_new: bool) -> bool:
    # An interval's `method` is a sentence, and an analysis's a keyword.
    is_sentence = key[-1] in _SENTENCES or (key[-1] == "method" and len(key) > 3)
    if is_sentence and _is_text(rerun):
        return stored is None or _is_text(stored)
    # In an interval, null is an unbounded end.
    is_absent = stored is None and key[-1] not in ("lower", "upper")
    return is_absent and is_new and key[:-1] != ("analyses",)


def _is_text(value: object) -> bool:
    return all(isinstance(item, str) for item in (value if isinstance(value, list) else [value]))


def _equal(stored: object, rerun: object, key: tuple[str, ...]) -> bool:
    if isinstance(stored, float) and isinstance(rerun, float):
        floor = 0.0 if any(part.endswith(("p_value", "p_values")) for part in key) else NEAR_ZERO
        return math.isclose(stored, rerun, rel_tol=RELATIVE, abs_tol=floor)
    return stored == rerun and isinstance(stored, bool) == isinstance(rerun, bool)
