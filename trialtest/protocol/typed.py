"""Gives each scalar of a parsed protocol the type that the schema wants in its place."""

from dataclasses import dataclass, field
from datetime import date
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from trialtest.errors import Key
from trialtest.protocol.syntax import Plain


@dataclass
class Typing:
    """A walk of the tree beside the schema. It notes what it met, for the error messages."""

    models: dict[Key, type[BaseModel]] = field(default_factory=dict)
    choices: dict[Key, list[type[BaseModel]]] = field(default_factory=dict)
    """Where a key such as `algorithm` picks among several models, those models."""
    forms: dict[Key, list[Any]] = field(default_factory=dict)

    def resolve(self, node: Any, annotation: Any, key: Key = ()) -> Any:
        forms = self.forms[key] = _forms(annotation)
        if isinstance(node, dict):
            model = self._model(node, forms, key)
            fields = _fields(model) if model else {}
            other = next((get_args(f)[1] for f in forms if get_origin(f) is dict), Any)
            return {k: self.resolve(v, fields.get(k, other), (*key, k)) for k, v in node.items()}
        if isinstance(node, list):
            return [self.resolve(v, _item(forms, i), (*key, i)) for i, v in enumerate(node)]
        # One value may stand for a list of one.
        if len([form for form in forms if form is not NoneType]) == 1 and _item(forms, 0) != Any:
            forms = [*forms, *_forms(_item(forms, 0))]
        return _scalar(node, forms)

    def _model(self, node: dict[str, Any], forms: list[Any], key: Key) -> type[BaseModel] | None:
        models = models_among(forms)
        if len(models) > 1:
            self.choices[key] = models
            models = [model for model in models if _tagged_as(node, model)]
        if not models:
            return None
        self.models[key] = max(models, key=lambda m: len(node.keys() & _fields(m).keys()))
        return self.models[key]


@cache
def _fields(model: type[BaseModel]) -> dict[str, Any]:
    if not model.__pydantic_fields_complete__:
        model.model_rebuild()
    return {name: info.annotation for name, info in model.model_fields.items()}


def _forms(annotation: Any) -> list[Any]:
    """The alternatives of a type, without their constraints."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return _forms(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [form for member in get_args(annotation) for form in _forms(member)]
    return _forms(annotation.__value__) if hasattr(annotation, "__value__") else [annotation]


def models_among(forms: list[Any]) -> list[type[BaseModel]]:
    return [form for form in forms if isinstance(form, type) and issubclass(form, BaseModel)]


def literals(forms: list[Any]) -> list[Any]:
    return [value for form in forms if get_origin(form) is Literal for value in get_args(form)]


def _item(forms: list[Any], index: int) -> Any:
    for form in forms:
        if get_origin(form) in (tuple, list):
            members = [member for member in get_args(form) if member is not ...]
            return members[min(index, len(members) - 1)]
    return Any


def _tagged_as(node: dict[str, Any], model: type[BaseModel]) -> bool:
    for name, annotation in _fields(model).items():
        if len(tags := literals([annotation])) == 1:
            given = node.get(name)
            return bool(tags[0] == (given.spelling if isinstance(given, Plain) else given))
    return True


def _scalar(node: Any, forms: list[Any]) -> Any:
    value = node.value if isinstance(node, Plain) else node
    if str in forms:
        if isinstance(node, date):
            return node.isoformat()
        fits = type(value) in forms or (type(value) is int and float in forms)
        if isinstance(node, Plain) and not fits:
            return node.spelling
    # Above 2^53 a float no longer holds the whole number that was written.
    if type(value) is float and value.is_integer() and abs(value) <= 2**53:
        return value if float in forms or Any in forms or str in forms else int(value)
    return value
