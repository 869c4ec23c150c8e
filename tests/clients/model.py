"""A scripted model on loopback, which implements the streaming APIs of Anthropic, OpenAI and Gemini."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]

# A conversation belongs to a subagent if its prompt contains this marker.
SUBTASK = "DELEGATED-WORK"


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Json | str
    namespace: str | None = None


@dataclass(frozen=True)
class Step:
    """One reply from the model. A step without a call is the final answer."""

    call: Call | None = None
    input_tokens: int = 1000


def anthropic(number: int, step: Step, model: str) -> Iterator[Json]:
    usage = {"input_tokens": step.input_tokens, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": "Done."}
    if step.call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": step.call.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.call.arguments)}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    reason = "tool_use" if step.call else "end_turn"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


def openai(number: int, step: Step) -> Iterator[Json]:
    item: Json = {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "output_text", "text": "Done."}],
    }
    if call := step.call:
        item = {"call_id": f"call_{number}", "name": call.tool}
        if call.namespace:
            item["namespace"] = call.namespace
        if isinstance(call.arguments, str):
            item |= {"type": "custom_tool_call", "input": call.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(call.arguments)}
    usage = {"input_tokens": step.input_tokens, "output_tokens": 10, "total_tokens": step.input_tokens + 10}
    yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{number}", "usage": usage}}


def gemini(step: Step) -> Iterator[Json]:
    part: Json = {"text": "Done."}
    if step.call:
        part = {"functionCall": {"name": step.call.tool, "args": step.call.arguments}}
    usage = {"promptTokenCount": step.input_tokens, "candidatesTokenCount": 10}
    candidate = {"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    yield {"candidates": [candidate], "usageMetadata": usage}


def gemini_router() -> Json:
    """Answers the question that Gemini CLI asks before it chooses a model: the prompt is hard."""
    score = json.dumps({"complexity_reasoning": "Scripted.", "complexity_score": 90})
    candidate = {"content": {"role": "model", "parts": [{"text": score}]}, "finishReason": "STOP"}
    return {"candidates": [candidate]}


def is_subagent_request(request: Json) -> bool:
    messages = request.get("messages") or request.get("contents") or request.get("input") or []
    prompts = [m for m in messages if m.get("role") == "user" or m.get("type") == "agent_message"]
    parts = [part for prompt in prompts for part in prompt.get("parts") or [prompt.get("content")]]
    # A tool's result may quote the subagent's task back to its parent.
    texts = [json.dumps(part) for part in parts]
    return any(
        SUBTASK in text and "functionResponse" not in text and "tool_result" not in text for text in texts
    )


@dataclass
class Model:
    """Replies with each step in order, and then with a final answer. Records each request."""

    steps: list[Step]
    subagent_steps: list[Step] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)
    subagent_requests: list[str] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def reply(self, path: str, body: str) -> Iterator[Json]:
        request = json.loads(body)
        script, seen = self.steps, self.requests
        if is_subagent_request(request):
            script, seen = self.subagent_steps, self.subagent_requests
        with self.lock:
            step = script[len(seen)] if len(seen) < len(script) else Step()
            seen.append(body)
            number = len(self.requests) + len(self.subagent_requests)
        if "/messages" in path:
            return anthropic(number, step, request["model"])
        return openai(number, step) if "/responses" in path else gemini(step)

    def serve(self) -> ThreadingHTTPServer:
        model = self

        class Handler(BaseHTTPRequestHandler):
            def log_message(self, format: str, *args: Any) -> None:
                pass

            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["content-length"])).decode()
                route = self.path.split("?")[0]
                if route.endswith(":generateContent"):
                    self.send_response(200)
                    self.send_header("content-type", "application/json")
                    self.end_headers()
                    self.wfile.write(json.dumps(gemini_router()).encode())
                    return
                if not route.endswith(("/messages", "/responses", "streamGenerateContent")):
                    self.send_error(404)
                    return
                self.send_response(200)
                self.send_header("content-type", "text/event-stream")
                self.end_headers()
                for event in model.reply(self.path, body):
                    name = f"event: {event['type']}\n" if "type" in event else ""
                    self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        class Server(ThreadingHTTPServer):
            def handle_error(self, request: Any, client_address: Any) -> None:
                """Ignores errors, because a halted client disconnects in the middle of a reply."""

        server = Server(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return server
