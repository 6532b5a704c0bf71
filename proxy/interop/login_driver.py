"""The suite's client for authorization: a person who signs in when Stepgate says to."""

import json
import os
import subprocess
import sys

from project import PATIENCE_SECONDS, STEPGATE, Project, new_project

CONTEXT = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
ADVICE = "run `stepgate mcp login suite`"
MAX_LOGINS = 3


def config(url: str) -> str:
    keys = {"client_metadata_url": "https://conformance-test.local/client-metadata.json"}
    if "client_secret" in CONTEXT:
        os.environ["CLIENT_SECRET"] = CONTEXT["client_secret"]
        keys |= {"client_id": CONTEXT["client_id"], "client_secret_env": "CLIENT_SECRET"}
    if "client-credentials" in os.environ["MCP_CONFORMANCE_SCENARIO"]:
        keys |= {"grant": "client_credentials"}
    oauth = "\n".join(f'oauth.{key} = "{value}"' for key, value in keys.items())
    return f'[mcp.suite]\nurl = "{url}"\n{oauth}'


def call(project: Project, tool: str) -> str:
    """Makes one call through the proxy. The official client would take a second to import."""
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    params = {"name": tool, "arguments": {}, "_meta": meta}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [STEPGATE, "proxy"], cwd=project.folder, stdin=pipe, stdout=pipe
    ) as proxy:
        assert proxy.stdin and proxy.stdout
        proxy.stdin.write(f"{json.dumps(request)}\n".encode())
        proxy.stdin.flush()
        answer: bytes = proxy.stdout.readline()
        proxy.communicate(timeout=PATIENCE_SECONDS)
    return json.dumps(json.loads(answer)["result"])


def main(url: str) -> None:
    with new_project(config(url)) as project:
        tools: list[str] = []
        for _ in range(MAX_LOGINS):
            login = project.log_in("suite")
            if login.returncode and ADVICE in login.stderr:
                continue
            if login.returncode:
                sys.exit(login.stderr)
            tools = tools or project.classify_all("suite", 'effect = "read_only"')
            said = str([call(project, tool) for tool in tools])
            if ADVICE not in said:
                assert "isError" not in said, said
                return
        sys.exit("The server takes no login.")


if __name__ == "__main__":
    main(sys.argv[1])
