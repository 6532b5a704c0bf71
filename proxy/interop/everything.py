"""Every tool of the official test server, with each official client, over stdio and HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

from mcp import StdioServerParameters

from hosts import HOSTS, Calls, Host, Json, text_of
from project import NODE_MODULES, STEPGATE, new_project

SERVERS = NODE_MODULES / "@modelcontextprotocol"
COMMAND = ["node", str(SERVERS / "server-everything/dist/index.js"), "stdio"]
# These give the same result each time.
STEADY: Calls = [
    ("echo", {"message": "Köln"}),
    ("get-annotated-message", {"messageType": "error", "includeImage": True}),
    ("get-resource-links", {"count": 2}),
    ("get-structured-content", {"location": "Chicago"}),
    ("get-sum", {"a": 1, "b": 2}),
    ("get-tiny-image", {}),
    ("gzip-file-as-resource", {"data": "data:text/plain,Köln", "outputType": "resource"}),
    ("trigger-long-running-operation", {"duration": 0.2, "steps": 2}),
    ("get-roots-list", {}),
    ("trigger-elicitation-request", {}),
    ("trigger-url-elicitation", {"url": "https://example.com/", "elicitationId": "one"}),
    ("trigger-sampling-request", {"prompt": "Hello"}),
]
# Each of these has a text that it must hold.
VARYING = [
    ("get-env", {}, "PATH"),
    ("get-resource-reference", {}, "Resource 1"),
    ("simulate-research-query", {"topic": "tea", "ambiguous": True}, "tea (historical)"),
    ("toggle-simulated-logging", {}, "Started"),
    ("toggle-subscriber-updates", {}, "Started"),
]
CALLS = STEADY + [(name, dict(args)) for name, args, _ in VARYING]


def parts(result: Json) -> object:
    """What a result says, but for the spacing and order of any JSON that it quotes."""
    blocks = [
        block | {"text": sorted(block.get("text", "").replace(",", " ").split())}
        for block in result["content"]
    ]
    return blocks, result.get("structuredContent"), result.get("isError", False)


def check(host: Host, over_http: bool, direct: Json) -> None:
    with new_project(f"[mcp.all]\ncommand = {json.dumps(COMMAND)}") as project:
        project.classify_all("all", 'effect = "local_mutation"')
        if over_http:
            with project.http_proxy() as url:
                seen = host.session(url, CALLS)
        else:
            proxy = StdioServerParameters(command=STEPGATE, args=["proxy"], cwd=project.folder)
            seen = host.session(proxy, CALLS)
        recorded = {run["goal"] for run in json.loads(project.run("runs", "--json"))}
        project.run("verify")

    offered = {tool["name"] for tool in seen["tools"]}
    assert len(CALLS) == 17 and offered == {name for name, _ in CALLS} | {"gate_status"}, offered
    assert direct["instructions"].strip() in seen["instructions"], seen["instructions"]
    for result, expected in zip(seen["results"], direct["results"], strict=False):
        assert parts(result) == parts(expected), (host, over_http, result, expected)
    for result, (_, _, text) in zip(seen["results"][len(STEADY) :], VARYING, strict=True):
        assert text in text_of(result) and not result.get("isError"), (host, over_http, result)
    assert {"all__elicitation", "all__sampling", "all__roots"} <= recorded, recorded


def check_roots(host: Host) -> None:
    """The filesystem server takes its folders from the host, but never the config's."""
    command = json.dumps(["node", str(SERVERS / "server-filesystem/dist/index.js")])
    with new_project(f"[mcp.fs]\ncommand = {command}") as project:
        project.classify_all("fs", 'effect = "local_mutation"')
        (work := project.folder / "work").mkdir()
        proxy = StdioServerParameters(command=STEPGATE, args=["proxy"], cwd=project.folder)
        # A first call may come before the server has asked for roots.
        calls: Calls = [("list_allowed_directories", {})] * 10
        for root, is_passed in [(work, True), (project.folder, False)]:
            said = text_of(host.session(proxy, calls, root.as_uri())["results"][-1])
            assert (str(root) in said) == is_passed, (host, root, said)


def main() -> None:
    server = StdioServerParameters(command=COMMAND[0], args=COMMAND[1:])
    direct = Host("python", "legacy").session(server, STEADY)
    cases = [(host, over_http) for host in HOSTS for over_http in (False, True)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda case: check(case[0], case[1], direct), cases))
        list(pool.map(check_roots, HOSTS[:2]))
    print(f"everything: all {len(CALLS)} tools work with {len(HOSTS)} hosts, over stdio and HTTP")


if __name__ == "__main__":
    main()
