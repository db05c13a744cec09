"""The JSON Schema of a spec, which accepts each of the shorthands that the loader does."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from jmreport.model.families import FAMILIES
from jmreport.model.hazards.baselines import BASELINES
from jmreport.spec.answer.alternatives import MODEL_SECTIONS, PRIMARY
from jmreport.spec.study import FORMAT_VERSION, Spec


class _AsWritten(GenerateJsonSchema):
    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        # An editor takes `1.0` for a number and `no` for false. To the loader, both are text.
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        several = super().tuple_schema(schema)
        return {"anyOf": [several, several["items"]]} if "items" in several else several

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        return super().dict_schema(schema) | {"type": ["object", "null"]}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        section = super().model_schema(schema)
        # A name with nothing under it asks for the defaults.
        return section if section.get("required") else section | {"type": ["object", "null"]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> JsonSchemaValue:
    schema = Spec.model_json_schema(schema_generator=_AsWritten)
    sections = {name: each.get("properties", {}) for name, each in schema["$defs"].items()}
    schema["properties"]["jmreport"] = {"const": FORMAT_VERSION}
    sections["EndpointSettings"]["family"] = {"enum": list(FAMILIES)}
    kind = {"enum": list(BASELINES)}
    with_knots = {
        "type": "object",
        "properties": {"kind": kind, "knots": {}},
        "additionalProperties": False,
    }
    for event in ("EventSettings", "RecurrentSettings"):
        sections[event]["baseline"] = {"anyOf": [kind, with_knots]}
    sections["PredictionSettings"]["data"]["anyOf"].append({"$ref": "#/$defs/Source"})
    # Any key of these sections may be absent or null, so only the merged spec can be judged.
    changes = {"properties": {key: {} for key in MODEL_SECTIONS}, "additionalProperties": False}
    schema["properties"]["alternatives"] |= {
        "additionalProperties": {"type": ["object", "null"], **changes},
        "propertyNames": {"not": {"const": PRIMARY}},
    }
    return {"$schema": _AsWritten.schema_dialect, **schema, "title": "A jmreport study spec"}
