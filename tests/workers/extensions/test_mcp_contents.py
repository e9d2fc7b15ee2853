"""What MCP tools return and declare, made fit for a model."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from mcp import types

from squad_workers.extensions.mcp_results import as_result
from squad_workers.extensions.mcp_schemas import portable
from tests.harness.media import pdf, picture

STRING, INTEGER = {"type": "string"}, {"type": "integer"}


def result(*content, **fields):
    return as_result("look", types.CallToolResult.model_validate({"content": content, **fields}))


def encoded(data):
    return base64.b64encode(data).decode()


def test_every_kind_of_content_reaches_the_model():
    got = result(
        {"type": "image", "mimeType": "image/jpeg", "data": encoded(picture())},
        {"type": "image", "mimeType": "image/png", "data": encoded(picture()[:60])},
        {"type": "audio", "mimeType": "audio/wav", "data": encoded(b"12345")},
        {"type": "resource_link", "uri": "shop://a", "name": "Orders", "description": "All of them"},
        {"type": "resource", "resource": {"uri": "shop://b", "text": "Bee"}},
        {"type": "resource", "resource": {"uri": "shop://c", "blob": encoded(b"Sea")}},
        {"type": "resource", "resource": {"uri": "shop://d", "blob": encoded(pdf(2))}},
        structuredContent={"total": 3},
    )

    assert [file.attachment["media_type"] for file in got.files] == ["image/png", "application/pdf"]
    assert got.text.splitlines() == [
        "[image 1: an image of 30 x 20 pixels]",
        "[You cannot see image 2 (image/png, 60 bytes): The image 'image 2' is damaged or incomplete. Save it again.]",
        "[Audio that you cannot hear: audio/wav, 5 bytes.]",
        "[Link to shop://a: Orders; All of them]",
        *("[Resource shop://b:]", "Bee", "[Resource shop://c:]", "Sea"),
        "[shop://d: a PDF of 2 pages]",
        '{"total": 3}',
    ]


@pytest.mark.parametrize(
    ("texts", "structured"),
    [(['{ "a": 1 }'], {"a": 1}), (["80"], {"result": "80"}), (["1", "2"], {"result": [1, 2]})],
)
def test_structured_content_that_the_text_repeats_is_not_said_twice(texts, structured):
    got = result(*({"type": "text", "text": text} for text in texts), structuredContent=structured)

    assert got.text == "\n".join(texts)


def test_a_failure_keeps_its_screenshot():
    got = result({"type": "image", "mimeType": "image/png", "data": encoded(picture())}, isError=True)

    assert (got.ok, len(got.files), got.text[:7]) == (False, 1, "Error: ")


def test_a_choice_at_the_top_becomes_words():
    by_id, by_name = (
        {"properties": {key: kind}, "required": [key]} for key, kind in (("id", INTEGER), ("name", STRING))
    )

    parameters, rules, _ = portable({"oneOf": [by_id, {"$ref": "#/$defs/n"}], "$defs": {"n": by_name}})

    assert parameters == {"type": "object", "properties": {"id": INTEGER, "name": STRING}}
    assert rules == "Give one of these sets of arguments: (id), (name)."


@pytest.mark.parametrize(
    ("odd", "plain"),
    [
        ({"type": "array"}, {"type": "array", "items": {}}),
        ({"type": "array", "items": [STRING, INTEGER]}, {"type": "array", "items": {"anyOf": [STRING, INTEGER]}}),
        ({"type": ["string", "null"]}, {"anyOf": [STRING, {"type": "null"}]}),
        ({"type": "string", "required": True, "format": "uri"}, STRING | {"description": '(format: "uri")'}),
        ({"type": "integer", "enum": [1, 2]}, INTEGER | {"description": "(enum: [1, 2])"}),
        ({"const": "a"}, STRING | {"enum": ["a"]}),
        ({"allOf": [INTEGER, {"minimum": 1}]}, INTEGER | {"minimum": 1}),
        ({"$ref": "#"}, {"type": "object", "properties": {}}),
        ({"$ref": "#/nowhere"}, {}),
        (True, {}),
    ],
)
def test_an_odd_argument_is_said_plainly(odd, plain):
    parameters = portable({"type": "object", "properties": {"a": odd}, "required": ["a", "gone"]}).parameters

    assert parameters == {"type": "object", "properties": {"a": plain}, "required": ["a"]}


def test_references_cannot_make_a_schema_huge():
    levels = {f"{n}": {"properties": {key: {"$ref": f"#/$defs/{n + 1}"} for key in "abcdefgh"}} for n in range(30)}

    assert len(json.dumps(portable({"$ref": "#/$defs/0", "$defs": levels}).parameters)) < 100_000


KEYWORDS = "type properties items required enum const oneOf anyOf allOf $ref minimum additionalProperties description"
VALUES = "object array string integer # #/properties $filter _filter"
WORDS = st.sampled_from([*KEYWORDS.split(), *VALUES.split()])
ANYTHING = st.recursive(
    WORDS | st.booleans() | st.none() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=4),
)


@settings(derandomize=True, database=None, deadline=None, max_examples=100)
@given(st.dictionaries(WORDS, ANYTHING, max_size=3), st.dictionaries(WORDS, ANYTHING, max_size=3))
def test_whatever_a_server_declares_becomes_a_valid_schema(top, properties):
    parameters = portable({"properties": properties} | top).parameters

    Draft202012Validator.check_schema(json.loads(json.dumps(parameters, allow_nan=False)))
    assert parameters["type"] == "object"
    assert parameters.keys() <= {"type", "properties", "required", "additionalProperties"}
    assert not any("$" in name for name in parameters["properties"])
