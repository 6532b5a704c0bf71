"""What the suite runs as its client: it puts the server at a URL behind the proxy, and uses it."""

import asyncio
import json
import os
import sys
from typing import Any

from mcp import Client, StdioServerParameters
from mcp_types import ElicitRequestFormParams, ElicitRequestParams, ElicitResult

from project import PATIENCE_SECONDS, STEPGATE, Project, new_project

SAMPLES = {"string": "a", "number": 2, "integer": 2, "boolean": True, "object": {}}


def arguments(tool: str, schemas: dict[str, dict[str, Any]]) -> dict[str, Any]:
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    for call in context.get("toolCalls", []):
        if call["name"] == tool:
            # The suite gives a null where its own schema wants a boolean, which the gate refuses.
            return {name: value for name, value in call["arguments"].items() if value is not None}
    if tool == "json_schema_echo":
        return {"schema": schemas["json_schema_2020_12_tool"]}
    properties = schemas[tool].get("properties", {})
    return {name: SAMPLES[properties[name]["type"]] for name in schemas[tool].get("required", [])}


async def fill_in(context: object, params: ElicitRequestParams) -> ElicitResult:
    assert isinstance(params, ElicitRequestFormParams)
    fields = params.requested_schema["properties"].items()
    values = {name: field.get("default", SAMPLES.get(field["type"])) for name, field in fields}
    return ElicitResult(action="accept", content=values)


async def use_everything(project: Project) -> None:
    proxy = StdioServerParameters(command=STEPGATE, args=["proxy"], cwd=project.folder)
    # The earlier handshake, so that this client leaves it to Stepgate to judge header annotations.
    client = Client(proxy, mode="legacy", elicitation_callback=fill_in)
    async with asyncio.timeout(PATIENCE_SECONDS), client as host:
        schemas = {tool.name: tool.input_schema for tool in (await host.list_tools()).tools}
        for tool in schemas:
            print(tool, (await host.call_tool(tool, arguments(tool, schemas))).content)
        for resource in (await host.list_resources()).resources:
            await host.read_resource(resource.uri)
        for prompt in (await host.list_prompts()).prompts:
            await host.get_prompt(prompt.name)


def main(url: str) -> None:
    with new_project(f'[mcp.suite]\nurl = "{url}"\nresources = true\nprompts = true') as project:
        project.classify_all("suite", 'effect = "read_only"')
        asyncio.run(use_everything(project))


if __name__ == "__main__":
    main(sys.argv[1])
