"""A model on loopback that plays a list of moves, in the protocol of each host."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Use:
    """A call of a tool. Codex's `apply_patch` takes text, and every other tool an object."""

    tool: str
    input: Json | str


# With None, the model says that it is done.
Move = Use | None
DONE = "All done."


@dataclass
class Model:
    moves: list[Move]
    url: str = ""
    played: int = 0
    # The body of the latest request that offered tools, which holds the whole conversation.
    heard: str = ""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def next_move(self, body: str) -> tuple[Move, str]:
        """A request with no tools is one of the host's own, as for a title."""
        with self.lock:
            if not json.loads(body).get("tools"):
                return None, "aside"
            self.heard = body
            self.played += 1
            move = self.moves[self.played - 1] if self.played <= len(self.moves) else None
            return move, str(self.played)


def messages_events(move: Move, number: str) -> list[Json]:
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": DONE}
    if move:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": move.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(move.input)}
    usage = {"input_tokens": 9, "output_tokens": 9}
    message = {"id": f"msg_{number}", "role": "assistant", "model": "scripted", "usage": usage}
    ending = {"stop_reason": "tool_use" if move else "end_turn"}
    return [
        {"type": "message_start", "message": message | {"type": "message", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": ending, "usage": usage},
        {"type": "message_stop"},
    ]


def responses_events(move: Move, number: str) -> list[Json]:
    item: Json
    if move is None:
        text = {"type": "output_text", "text": DONE}
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [text]}
    else:
        item = {"call_id": f"call_{number}", "name": move.tool}
        if isinstance(move.input, str):
            item |= {"type": "custom_tool_call", "input": move.input}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(move.input)}
    response = {"id": f"resp_{number}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": response},
    ]


def generated_content(move: Move) -> Json:
    part = {"functionCall": {"name": move.tool, "args": move.input}} if move else {"text": DONE}
    return {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


def answer(model: Model, path: str, body: str) -> tuple[str, str]:
    """The type and the text of the answer to a request."""
    if "count" in path:
        return "application/json", json.dumps({"input_tokens": 9, "totalTokens": 9})
    move, number = model.next_move(body)
    if ":generateContent" in path:
        return "application/json", json.dumps(generated_content(move))
    if "GenerateContent" in path:
        return "text/event-stream", f"data: {json.dumps(generated_content(move))}\n\n"
    events = (messages_events if "/messages" in path else responses_events)(move, number)
    frames = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return "text/event-stream", "".join(frames)


@contextmanager
def serving(moves: list[Move]) -> Iterator[Model]:
    model = Model(moves)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"])).decode()
            kind, text = answer(model, self.path, body)
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        model.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        try:
            yield model
        finally:
            server.shutdown()
