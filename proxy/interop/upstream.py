"""A stdio server with the tools, resources and prompts that the suite asks for by name."""

import json
import sys
import time
from typing import Any, ClassVar
from uuid import uuid4

from questions import QUESTIONS

Json = dict[str, Any]

# Nothing decodes these, so each is only its format's signature.
IMAGE = {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="}
AUDIO = {"type": "audio", "mimeType": "audio/wav", "data": "UklGRgQAAABXQVZF"}
TEXT = {"type": "text", "text": "From the fixture."}


def embedded(uri: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": uri}}


CONTENT: dict[str, list[Json]] = {
    "test_image_content": [IMAGE],
    "test_audio_content": [AUDIO],
    "test_embedded_resource": [embedded("test://inner")],
    "test_multiple_content_types": [TEXT, IMAGE, embedded("test://inner")],
}
SCHEMAS: dict[str, Json] = {
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
        "properties": {"address": {"$ref": "#/$defs/address"}, "phone": {}, "email": {}},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["address"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
    "with_header": {"properties": {"zone": {"type": "string", "x-mcp-header": "Zone"}}},
}
# The proxy makes a task only of a call that needs approval, so these are given a class that does.
TASK_TOOLS = ["slow_compute", "failing_job", "protocol_error_job", "confirm_delete", "multi_input"]
TOOLS = [
    *(name for name in QUESTIONS if name not in TASK_TOOLS and not name.endswith("_prompt")),
    *CONTENT,
    *SCHEMAS,
    *TASK_TOOLS,
    # Some scenarios call whichever tool is listed first, and must not leave an approval behind.
    "any_tool",
    "greet",
    "test_error_handling",
    "test_logging_tool",
    "test_missing_capability",
    "test_reconnection",
    "test_simple_text",
    "test_streaming_elicitation",
    "test_tool_with_logging",
    "test_tool_with_progress",
    "test_trigger_prompt_change",
    "test_trigger_tool_change",
    "unsteady",
]
PROMPTS = {
    "test_simple_prompt": [],
    "test_prompt_with_arguments": ["arg1", "arg2"],
    "test_prompt_with_embedded_resource": ["resourceUri"],
    "test_prompt_with_image": [],
    "test_input_required_result_prompt": [],
}
RESOURCES = ["test://static-text", "test://static-binary"]


def send(**message: object) -> None:
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def described(name: str, **more: object) -> Json:
    return {"name": name, "description": f"The fixture {name}.", **more}


def prompt(name: str, args: Json) -> list[Json]:
    if name == "test_prompt_with_embedded_resource":
        return [embedded(args["resourceUri"]), TEXT]
    if name == "test_prompt_with_image":
        return [IMAGE, TEXT]
    return [{"type": "text", "text": f"Given {args}."}]


class Upstream:
    def __init__(self) -> None:
        self.tools = set(TOOLS)

    def call(self, params: Json) -> Json:
        match name := params["name"]:
            case "test_error_handling" | "failing_job":
                return {"result": {"content": [TEXT], "isError": True}}
            case "protocol_error_job":
                return {"error": {"code": -32603, "message": "The fixture broke."}}
            case "test_missing_capability":
                needs: Json = {"requiredCapabilities": {"sampling": {}}}
                return {"error": {"code": -32021, "message": "It needs sampling.", "data": needs}}
            case "greet":
                hello = f"Hello, {params['arguments'].get('name')}!"
                return {"result": {"content": [{"type": "text", "text": hello}]}}
            case "test_tool_with_logging" | "test_logging_tool":
                for line in range(3):
                    send(method="notifications/message", params={"level": "info", "data": line})
                    time.sleep(0.05)
            case "test_tool_with_progress":
                token = params["_meta"]["progressToken"]
                for done in (0, 50, 100):
                    progress = {"progressToken": token, "progress": done, "total": 100}
                    send(method="notifications/progress", params=progress)
                    time.sleep(0.05)
            case "test_trigger_prompt_change":
                send(method="notifications/prompts/list_changed")
            case "test_trigger_tool_change":
                self.tools ^= {"unsteady"}
                send(method="notifications/tools/list_changed")
        return {"result": {"content": CONTENT.get(name, [TEXT])}}

    def answer(self, method: str, params: Json) -> Json:
        result: Json
        match method:
            case "initialize":
                offers: Json = {"resources": {}, "prompts": {}, "logging": {}}
                result = {
                    "protocolVersion": "2025-11-25",
                    "capabilities": {"tools": {"listChanged": True}, **offers},
                    "serverInfo": {"name": "fixture", "version": "1"},
                }
            case "tools/list":
                tools = [
                    described(name, inputSchema={"type": "object", **SCHEMAS.get(name, {})})
                    for name in sorted(self.tools)
                ]
                result = {"tools": tools}
            case "tools/call":
                return self.call(params)
            case "resources/list":
                result = {"resources": [described(uri, uri=uri) for uri in RESOURCES]}
            case "resources/templates/list":
                template = described("data", uriTemplate="test://template/{id}/data")
                result = {"resourceTemplates": [template]}
            case "resources/read":
                uri = params["uri"]
                if uri == "test://static-binary":
                    result = {
                        "contents": [{"uri": uri, "mimeType": "image/png", "blob": IMAGE["data"]}]
                    }
                elif uri in RESOURCES or uri.startswith("test://template/"):
                    result = {"contents": [embedded(uri)["resource"]]}
                else:
                    return {"error": {"code": -32002, "message": "Unknown.", "data": {"uri": uri}}}
            case "prompts/list":
                prompts = [
                    described(name, arguments=[{"name": arg, "required": True} for arg in args])
                    for name, args in PROMPTS.items()
                ]
                result = {"prompts": prompts}
            case "prompts/get":
                blocks = prompt(params["name"], params.get("arguments", {}))
                result = {"messages": [{"role": "user", "content": block} for block in blocks]}
            case "ping" | "logging/setLevel":
                result = {}
            case _:
                return {"error": {"code": -32601, "message": f"There is no {method}."}}
        return {"result": result}


class Conversation:
    """A request that waits for the answers to its questions, round by round."""

    unanswered: ClassVar[dict[str, "Conversation"]] = {}

    def __init__(self, request: Json) -> None:
        self.request = request
        self.rounds = list(QUESTIONS.get(request.get("params", {}).get("name"), []))
        self.answers: list[Json] = []

    def ask(self) -> None:
        """Sends the next round, if there is one."""
        for question in self.rounds.pop(0) if self.rounds else []:
            # One scenario wants this key, and the proxy takes a question's id for its key.
            asked = next(key for key in ("user_name", str(uuid4())) if key not in self.unanswered)
            self.unanswered[asked] = self
            send(id=asked, **question)

    def is_waiting(self) -> bool:
        return self in self.unanswered.values()


def main() -> None:
    upstream = Upstream()
    for message in map(json.loads, sys.stdin):
        if "id" not in message:
            continue
        if "method" in message:
            conversation = Conversation(message)
        else:
            conversation = Conversation.unanswered.pop(message["id"])
            conversation.answers.append(message.get("result", message.get("error")))
        if not conversation.is_waiting():
            conversation.ask()
        if conversation.is_waiting():
            continue
        request = conversation.request
        answer = upstream.answer(request["method"], request.get("params", {}))
        if conversation.answers and request["method"] == "tools/call":
            text = f"state-ok: {json.dumps(conversation.answers)}"
            answer = {"result": {"content": [{"type": "text", "text": text}]}}
        send(id=request["id"], **answer)


if __name__ == "__main__":
    main()
