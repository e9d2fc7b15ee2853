"""A request's effort and model options, as a server in OpenAI's chat format takes them."""

from typing import Any

from squad_workers.agent.model import Request
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.facts import lacks_reasoning


def chat_parameters(request: Request, endpoint: Endpoint) -> dict[str, Any]:
    parameters = dict(request.model_options)
    if request.effort and endpoint.is_gateway:  # It translates for each vendor, and drops what a model cannot use.
        parameters["reasoning"] = {"effort": request.effort}
    elif request.effort and not lacks_reasoning(endpoint.name):
        parameters["reasoning_effort"] = request.effort
    return parameters
