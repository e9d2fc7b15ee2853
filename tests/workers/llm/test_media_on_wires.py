"""Images, PDFs and rewritten MCP schemas, against each provider's strict server."""

import asyncio
import base64
import json

from squad.core.media import attached
from squad.core.messages import result_message, with_attachments
from squad.core.tool import Text, ToolResult
from squad_workers.agent.attachments import Showing
from squad_workers.agent.model import Request
from squad_workers.extensions.mcp_schemas import portable
from squad_workers.llm import model_facts, open_model
from tests.harness.media import pdf, picture
from tests.workers.llm.wires import ARGUMENTS, Say

ODD = {
    "properties": {"path": {"type": ["string", "null"]}, "$ids": {"type": "array"}, "next": {"$ref": "#"}, "any": True},
    "oneOf": [{"required": ["path"]}, {"required": ["$ids"]}],
}
TOOLS = [
    {
        "type": "function",
        "function": {"name": "read_file", "description": "Read", "parameters": portable(ODD).parameters},
    }
]


def test_files_of_a_task_and_of_a_result_reach_the_provider(wire):
    red, blue, document = attached("red", picture()), attached("blue", picture(colour="blue")), attached("a", pdf())
    blobs = {file.blob.digest: file.blob.data for file in (red, blue, document)}
    wire.script = [Say(calls=[("read_file", ARGUMENTS)]), Say("Done")]
    sight = model_facts(wire.name).sight._replace(images=True)

    async def read(digest):
        return blobs[digest]

    async def announce(kind, text):
        pass

    async def exchange():
        model = Showing(open_model(wire.name, wire.environment, timeout=30), sight, read, announce)
        task = with_attachments({"role": "user", "content": "Look"}, [red.attachment, document.attachment])
        messages = [{"role": "system", "content": "Be brief."}, task]
        reply = (await model.complete(Request(messages, TOOLS))).message
        result = result_message(reply["tool_calls"][0]["id"], ToolResult((Text(blue.caption), blue), ok=True))
        return await model.complete(Request([*messages, reply, result], TOOLS))

    assert asyncio.run(exchange()).message["content"] == "Done"
    sent = json.dumps(wire.requests[-1].body)
    assert [sent.count(base64.b64encode(data).decode()) for data in blobs.values()] == [1, 1, sight.pdfs]
    assert not wire.refused
