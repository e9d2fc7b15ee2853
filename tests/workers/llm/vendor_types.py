"""Checks a request's shape against the types in its vendor's own SDK. Each SDK is imported only when it is needed."""

import functools
import importlib.metadata
import json
import pkgutil
import uuid
from pathlib import Path

import jsonschema
import pydantic

ANTHROPIC = "anthropic.types.message_create_params:MessageCreateParams"
ANTHROPIC_BETA = "anthropic.types.beta.message_create_params:MessageCreateParams"
CHAT = "openai.types.chat.completion_create_params:CompletionCreateParams"
RESPONSES = "openai.types.responses.response_create_params:ResponseCreateParams"

# Importing an SDK and deriving a schema takes seconds, and the result changes only with their versions.
_CACHE = Path(__file__).parents[3] / ".pytest_cache" / "vendor-schemas"


def check_typed_dict(body, name):
    validator = _validator(name + ("Streaming" if body.get("stream") else "NonStreaming"))
    if error := jsonschema.exceptions.best_match(validator.iter_errors(body)):
        raise AssertionError(f"{error.json_path}: {error.message[:500]}")


def check_responses(body):
    """The API takes an assistant's text without the id, status and annotations that the SDK's type requires."""

    def filled(item):
        if item.get("role") != "assistant" or isinstance(item["content"], str):
            return item
        parts = [{"annotations": [], **part} if part["type"] == "output_text" else part for part in item["content"]]
        return {"type": "message", "id": "msg", "status": "completed", **item, "content": parts}

    check_typed_dict(body | {"input": list(map(filled, body["input"]))}, RESPONSES)


def check_gemini(body):
    _gemini_request().model_validate_json(json.dumps(body))


@functools.cache
def _validator(name):
    versions = [importlib.metadata.version(package) for package in (name.partition(".")[0], "pydantic")]
    file = _CACHE / "-".join([name.replace(":", "."), *versions])
    if not file.exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = _CACHE / uuid.uuid4().hex
        unfinished.write_text(json.dumps(_closed_schema(pkgutil.resolve_name(name))))
        unfinished.replace(file)
    return jsonschema.Draft202012Validator(json.loads(file.read_text()))


def _closed_schema(typed_dict):
    """Pydantic itself would pass a bad message, since it checks `Iterable` fields only when they are read."""
    schema = pydantic.TypeAdapter(typed_dict).json_schema()
    for definition in (schema, *schema["$defs"].values()):
        if "properties" in definition:
            definition.setdefault("additionalProperties", False)
    return schema


@functools.cache
def _gemini_request():
    from google.genai import types

    class Request(pydantic.BaseModel):
        model_config = types.Content.model_config
        contents: list[types.Content]
        system_instruction: types.Content | None = None
        tools: list[types.Tool] | None = None
        tool_config: types.ToolConfig | None = None
        safety_settings: list[types.SafetySetting] | None = None
        generation_config: types.GenerationConfig | None = None
        continuation_token: str | None = None

    return Request
