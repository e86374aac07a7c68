"""The keys that each release writes to results.json, which tell a new key from a deleted one."""

import json
from importlib import resources
from typing import Any

from packaging.version import InvalidVersion, Version
from pydantic import BaseModel

type KeyTree = dict[str, KeyTree]
"""By key, the keys below it. `ANY_KEY` stands for every entry of a mapping or a list."""

ANY_KEY = "*"
KEY_TREES_FILE = resources.files("trialtest.audit") / "result_keys.json"


def load_key_tree(release: str) -> KeyTree:
    """The tree of the last release up to `release`, or of the first release if there is none."""
    trees: dict[str, KeyTree] = json.loads(KEY_TREES_FILE.read_bytes())
    try:
        earlier = [name for name in trees if Version(name) <= Version(release)]
    except InvalidVersion:
        earlier = []
    return trees[max(earlier, key=Version, default=min(trees, key=Version))]


def build_key_tree(model: type[BaseModel]) -> KeyTree:
    schema = model.model_json_schema()

    def convert(node: dict[str, Any]) -> KeyTree:
        if "$ref" in node:
            return convert(schema["$defs"][node["$ref"].rpartition("/")[2]])
        tree = {name: convert(child) for name, child in node.get("properties", {}).items()}
        for option in node.get("anyOf", ()):
            tree |= convert(option)
        entry = node.get("items") or node.get("additionalProperties")
        # Free-form values are a design's parameters, to which a release may add.
        if isinstance(entry, dict) and entry != {"$ref": "#/$defs/JsonValue"}:
            tree[ANY_KEY] = convert(entry)
        return tree

    return convert(schema)
