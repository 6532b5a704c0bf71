"""How each host is set up and started, and what its tools are called."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from model import Use


@dataclass(frozen=True)
class Host:
    name: str
    # The arguments before the prompt. They switch the host's own questions off.
    args: str
    hook_file: str
    shell: Callable[[str], Use]
    write: Callable[[Path, str], Use]
    # Writes what a first start would ask for, and gives the variables for a model's URL.
    set_up: Callable[[Path, Path, str], dict[str, str]]


def save(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def set_up_claude(home: Path, project: Path, url: str) -> dict[str, str]:
    save(home / ".claude.json", json.dumps({"hasCompletedOnboarding": True}))
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": "unused"} | quiet


def set_up_codex(home: Path, project: Path, url: str) -> dict[str, str]:
    provider = f'name = "s", base_url = "{url}/v1", env_key = "MODEL_KEY", wire_api = "responses"'
    lines = [
        'model = "gpt-5.5"',
        'model_provider = "scripted"',
        f"model_providers.scripted = {{ {provider} }}",
        f'projects."{project}".trust_level = "trusted"',
    ]
    save(home / ".codex/config.toml", "\n".join(lines) + "\n")
    return {"MODEL_KEY": "unused"}


def set_up_gemini(home: Path, project: Path, url: str) -> dict[str, str]:
    file = home / ".gemini/settings.json"
    settings = json.loads(file.read_text()) if file.exists() else {}
    save(file, json.dumps(settings | {"security": {"auth": {"selectedType": "gemini-api-key"}}}))
    save(home / ".gemini/trustedFolders.json", json.dumps({str(project): "TRUST_FOLDER"}))
    return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "unused"}


def patch(file: Path, text: str) -> Use:
    added = "".join(f"+{line}\n" for line in text.splitlines())
    return Use("apply_patch", f"*** Begin Patch\n*** Add File: {file}\n{added}*** End Patch\n")


HOSTS = [
    Host(
        "claude",
        "--permission-mode bypassPermissions -p",
        ".claude/settings.json",
        lambda command: Use("Bash", {"command": command}),
        lambda file, text: Use("Write", {"file_path": str(file), "content": text}),
        set_up_claude,
    ),
    Host(
        "codex",
        "exec --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust",
        ".codex/hooks.json",
        lambda command: Use("exec_command", {"cmd": command}),
        patch,
        set_up_codex,
    ),
    Host(
        "gemini",
        "-m gemini-2.5-pro --yolo -p",
        ".gemini/settings.json",
        lambda command: Use("run_shell_command", {"command": command}),
        lambda file, text: Use("write_file", {"file_path": str(file), "content": text}),
        set_up_gemini,
    ),
]
