"""A server with one fault in each tool. No fault may cost a host the other tools."""

import json
import sys

from mcp import StdioServerParameters

from hosts import HOSTS, Json, text_of
from project import STEPGATE, new_project


def result_of(**keywords: object) -> Json:
    return {"outputSchema": {"type": "object", "properties": {"a": keywords}}}


def root(**keywords: object) -> Json:
    return {"outputSchema": {"type": "object", **keywords}}


ODD: dict[str, Json] = {
    "dangling_ref": result_of(**{"$ref": "#/$defs/missing"}),
    "remote_ref": result_of(**{"$ref": "https://example.invalid/schema"}),
    "python_group": result_of(type="string", pattern="(?P<name>a)"),
    "python_end": result_of(type="string", pattern=r"a\Z"),
    "python_flag": result_of(type="string", pattern="(?i)a"),
    "loose_class": result_of(type="string", pattern=r"[\w-.]"),
    "loose_escape": result_of(type="string", pattern=r"a\_b"),
    "loose_key": root(patternProperties={r"\Aa": {}}),
    "no_such_type": result_of(type="any"),
    "bare_nullable": result_of(nullable=True),
    "false_nullable": result_of(type=["string", "null"], nullable=False),
    "empty_enum": result_of(enum=[]),
    "old_bound": result_of(type="number", minimum=0, exclusiveMinimum=True),
    "old_required": result_of(type="string", required=True),
    "old_tuple": result_of(type="array", items=[{"type": "string"}]),
    "old_id": root(id="result"),
    "draft_4": root(**{"$schema": "http://json-schema.org/draft-04/schema#"}),
    "draft_4_bound": result_of(type="number", minimum=0, exclusiveMinimum=True)
    | root(**{"$schema": "http://json-schema.org/draft-04/schema#"}, exclusiveMinimum=True),
    "own_draft": root(**{"$schema": "https://example.invalid/draft"}),
    "same_id_1": root(**{"$id": "urn:same"}, required=["ok"]),
    "same_id_2": root(**{"$id": "urn:same"}, required=["other"]),
    "true_result": root(properties={"a": True}),
    "list_result": {"outputSchema": {"type": "array"}},
    "untyped_result": {"outputSchema": {"properties": {}}},
    "text_result": {"outputSchema": "object"},
    "null_fields": dict.fromkeys(["title", "outputSchema", "annotations", "icons", "_meta"]),
    "odd_fields": {"title": 1, "icons": {}, "_meta": [], "execution": {"taskSupport": "yes"}},
    "odd_hints": {"annotations": {"title": None, "readOnlyHint": "yes"}},
    "odd_icon": {"icons": [{"src": "https://example.com/a.png", "sizes": "any"}]},
    "true_argument": {"inputSchema": {"type": "object", "properties": {"a": True}}},
    "untyped_arguments": {"inputSchema": {}},
    "python_argument": {"inputSchema": {"properties": {"a": {"pattern": r"(?P<a>\w)\Z"}}}},
    "with_a_name_that_is_too_long_for_a_host_to_put_its_own_before_it": {},
    "sound": root(required=["ok"]) | {"execution": {"taskSupport": "forbidden"}, "title": "Sound"},
}
SERVER = """
import json, sys
own = {"name": "odd", "version": "1"}
results = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": own},
    "tools/list": {"tools": json.loads(sys.argv[1])},
    "tools/call": {"content": [{"type": "text", "text": "ran"}], "structuredContent": {"ok": True}},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        answer = {"jsonrpc": "2.0", "id": request["id"], "result": results[request["method"]]}
        print(json.dumps(answer), flush=True)
"""


def main() -> None:
    tools = [{"name": name, "inputSchema": {"type": "object"}} | odd for name, odd in ODD.items()]
    command = json.dumps([sys.executable, "-c", SERVER, json.dumps(tools)])
    with new_project(f"[mcp.odd]\ncommand = {command}") as project:
        project.classify_all("odd", 'effect = "local_mutation"')
        proxy = StdioServerParameters(command=STEPGATE, args=["proxy"], cwd=project.folder)
        listed = {tool["name"]: tool for tool in HOSTS[0].session(proxy, [])["tools"]}
        assert len(listed) == len(ODD) + 1, listed.keys()
        assert all(len(f"mcp__stepgate__{name}") <= 60 for name in listed), listed.keys()
        assert ODD["sound"].items() <= listed["sound"].items(), listed["sound"]
        del listed["gate_status"]
        for host in HOSTS:
            seen = host.session(proxy, [(name, {}) for name in listed])
            assert [text_of(result) for result in seen["results"]] == ["ran"] * len(ODD), seen
    print(f"odd tools: all {len(ODD)} are listed and run by {len(HOSTS)} hosts")


if __name__ == "__main__":
    main()
