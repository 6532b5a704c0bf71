"""What the fixture's tools and prompts ask of a host: for each, its rounds of questions."""

from typing import Any

Json = dict[str, Any]


def form(**fields: Json) -> Json:
    schema = {"type": "object", "properties": fields}
    params = {"message": "The fixture asks.", "requestedSchema": schema}
    return {"method": "elicitation/create", "params": params}


def titled(*values: str) -> list[Json]:
    return [{"const": value, "title": value.title()} for value in values]


TEXT = {"type": "string"}
CHOICE = TEXT | {"enum": ["a", "b"]}
NAME = form(name=TEXT)
SAMPLE = {
    "method": "sampling/createMessage",
    "params": {
        "messages": [{"role": "user", "content": {"type": "text", "text": "Say something."}}],
        "maxTokens": 100,
    },
}
ROOTS = {"method": "roots/list", "params": {}}
DEFAULTS = form(
    name=TEXT | {"default": "John Doe"},
    age={"type": "integer", "default": 30},
    score={"type": "number", "default": 95.5},
    status=TEXT | {"enum": ["active", "inactive", "pending"], "default": "active"},
    verified={"type": "boolean", "default": True},
)
ENUMS = form(
    untitledSingle=CHOICE,
    titledSingle=TEXT | {"oneOf": titled("a", "b")},
    legacyEnum=CHOICE | {"enumNames": ["A", "B"]},
    untitledMulti={"type": "array", "items": CHOICE},
    titledMulti={"type": "array", "items": {"anyOf": titled("a", "b")}},
)

QUESTIONS: dict[str, list[list[Json]]] = {
    "confirm_delete": [[form(confirm={"type": "boolean"})]],
    "multi_input": [[NAME, NAME]],
    "test_elicitation": [[NAME]],
    "test_elicitation_sep1034_defaults": [[DEFAULTS]],
    "test_elicitation_sep1330_enums": [[ENUMS]],
    "test_input_required_result_capabilities": [[NAME, SAMPLE]],
    "test_input_required_result_elicitation": [[NAME]],
    "test_input_required_result_list_roots": [[ROOTS]],
    "test_input_required_result_multi_round": [[NAME], [NAME]],
    "test_input_required_result_multiple_inputs": [[NAME, SAMPLE, ROOTS]],
    "test_input_required_result_prompt": [[NAME]],
    "test_input_required_result_request_state": [[NAME]],
    "test_input_required_result_sampling": [[SAMPLE]],
    "test_input_required_result_tampered_state": [[NAME]],
    "test_sampling": [[SAMPLE]],
}
