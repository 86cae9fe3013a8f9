"""The station file as a JSON Schema, for editors."""

import ast
import inspect
import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from cellctl.settings.base import Section
from cellctl.settings.station import StationSettings

Schema = dict[str, Any]


class _AsWritten(GenerateJsonSchema):
    """Also the spellings that the reader accepts, so that an editor does not mark them as wrong."""

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> Schema:
        inner = super().function_before_schema(schema)
        if inner.get("type") != "array":
            return inner
        return {"anyOf": [inner, inner["items"]]}

    def model_schema(self, schema: core_schema.ModelSchema) -> Schema:
        described, model = super().model_schema(schema), schema["cls"]
        for name, text in _key_docstrings(model):
            described["properties"][model.model_fields[name].alias or name]["description"] = text
        return described

    def field_title_should_be_set(self, schema: object) -> bool:
        return False


def _key_docstrings(model: type) -> Iterator[tuple[str, str]]:
    """pydantic's `use_attribute_docstrings` would read the source at the start of every command."""
    for section in (base for base in reversed(model.__mro__) if issubclass(base, Section)):
        (definition,) = ast.parse(inspect.getsource(section)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    yield name, inspect.cleandoc(text)


def station_schema() -> Schema:
    schema = StationSettings.model_json_schema(schema_generator=_AsWritten)
    return {"$schema": _AsWritten.schema_dialect, **schema, "title": "cellctl station"}


def schema_text() -> str:
    return json.dumps(station_schema(), indent=1) + "\n"
