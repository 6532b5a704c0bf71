"""The calls of an ordinary session, with its repeats and its mistakes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

DELETION = "delete_entities"
PAGE = """<!doctype html><title>Shop</title>
<input id="name" aria-label="Name">
<button id="add" onclick="count.textContent = `${++window.items} in the basket`">Add</button>
<p id="count">0 in the basket</p>
<script>window.items = 0</script>
"""


@dataclass(frozen=True)
class Call:
    server: str
    tool: str
    args: dict[str, Any]
    # Text that its result must hold.
    shows: str = ""
    fails: bool = False


def session(project: Path, url: str) -> list[Call]:
    return [*on_files(project), *in_memory(), *in_the_browser(url), *of_small_servers()]


def on_files(project: Path) -> list[Call]:
    notes, draft = str(project / "notes.txt"), str(project / "draft.txt")
    moved = str(project / "docs/draft.txt")
    repo = {"repo_path": str(project)}

    def edit(old: str, new: str, fails: bool = False) -> Call:
        edits = [{"oldText": old, "newText": new}]
        return Call("files", "edit_file", {"path": notes, "edits": edits}, fails=fails)

    def write(path: str, content: str, fails: bool = False) -> Call:
        return Call("files", "write_file", {"path": path, "content": content}, fails=fails)

    commit = [
        Call("repo", "git_add", repo | {"files": ["."]}),
        Call("repo", "git_commit", repo | {"message": "wip"}),
    ]
    return [
        Call("files", "read_text_file", {"path": notes}, shows="price: 10"),
        edit("price: 10", "price: 12"),
        edit("price: 12", "price: 10"),
        edit("price: 10", "price: 12"),
        edit("no such line", "", fails=True),
        Call("repo", "git_status", repo, shows="notes.txt"),
        *commit,
        write(draft, "first"),
        write(draft, "second"),
        write(draft, "first"),
        # The folder is missing at first. The identical call must then run.
        write(str(project / "docs/plan.txt"), "plan", fails=True),
        Call("files", "create_directory", {"path": str(project / "docs")}),
        write(str(project / "docs/plan.txt"), "plan"),
        Call("files", "move_file", {"source": moved, "destination": draft + ".old"}, fails=True),
        Call("files", "move_file", {"source": draft, "destination": moved}),
        *commit,
        Call("repo", "git_show", repo | {"revision": "HEAD"}, shows="docs/draft.txt"),
        Call("files", "read_text_file", {"path": moved}, shows="first"),
    ]


def in_memory() -> list[Call]:
    entity = {"name": "Teapot", "entityType": "product", "observations": ["costs 12"]}
    create = Call("notes", "create_entities", {"entities": [entity]}, shows="Teapot")
    delete = Call("notes", DELETION, {"entityNames": ["Teapot"]})
    search = Call("notes", "search_nodes", {"query": "Teapot"}, shows="costs 12")
    read = Call("notes", "read_graph", {}, shows='"entities": []')
    return [create, search, delete, create, delete, read]


def in_the_browser(url: str) -> list[Call]:
    load = Call("web", "browser_navigate", {"url": url}, shows="Shop")
    click = Call("web", "browser_click", {"target": "#add"})
    miss = Call("web", "browser_click", {"target": "#missing"}, fails=True)
    return [
        load,
        Call("web", "browser_type", {"target": "#name", "text": "Ann"}),
        miss,
        miss,
        click,
        click,
        Call("web", "browser_snapshot", {}, shows="2 in the basket"),
        load,
        Call("web", "browser_snapshot", {}, shows="0 in the basket"),
        Call("web", "browser_close", {}),
    ]


def of_small_servers() -> list[Call]:
    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    return [
        Call("clock", "convert_time", zones, shows="21:00"),
        Call("demo", "get-sum", {"a": 2, "b": 3}, shows="5"),
        Call("demo", "get-tiny-image", {}),
        Call("demo", "get-structured-content", {"location": "Chicago"}),
    ]
