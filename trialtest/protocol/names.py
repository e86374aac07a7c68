"""The two checks that names need throughout a protocol."""

from collections.abc import Collection, Iterable, Iterator

from trialtest.errors import Key, Problem, suggest


def unknown(
    key: Key, what: str, name: str | None, known: Collection[str], cure: str = "None is listed."
) -> Iterator[Problem]:
    """If a name is given and refers to nothing. `cure` is for when there is none to suggest."""
    if name is not None and name not in known:
        yield Problem(
            key, f"There is no {what} {name!r}. {suggest(name, known) if known else cure}"
        )


def repeated(key: Key, names: Iterable[str], *inner: str) -> Iterator[Problem]:
    """Each later use of a name in the list at `key`. `inner` leads from an item to its name."""
    seen = set()
    for index, name in enumerate(names):
        if name in seen:
            yield Problem((*key, index, *inner), f"{name!r} is used twice. Use each name once.")
        seen.add(name)
