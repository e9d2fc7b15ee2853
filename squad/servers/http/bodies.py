"""What requests hold. The options are those of `start`, taken from their one declaration."""

import binascii
import json
from base64 import b64decode
from typing import TYPE_CHECKING, Annotated, Any, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, Strict, create_model

from squad.client.batch import DEFAULT_CONCURRENCY
from squad.core import limits
from squad.core.attachments import Upload
from squad.core.errors import InvalidInputError
from squad.core.options import Options, StartOptions
from squad.core.output_types import JsonSchema
from squad.core.reports import Budget
from squad.core.schema_check import problem_with

MOST_ITEMS = 10_000

Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARACTERS)]
Text = Annotated[str, Field(min_length=1)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True, allow_inf_nan=False)


class Caps(Body):
    """Hard caps on model calls. Give at least one."""

    usd: float | None = Field(None, gt=0)
    tokens: int | None = Field(None, gt=0)
    requests: int | None = Field(None, gt=0)


class File(Body):
    name: Name
    data: str
    """Its content, in base64."""


def _upload(file: File) -> Upload:
    try:
        return Upload(name=file.name, data=b64decode("".join(file.data.split()), validate=True))
    except (binascii.Error, ValueError):
        raise InvalidInputError(f"The data of {file.name!r} is not base64. Encode the file's content.") from None


def attachments(files: list[str | File]) -> list[Any]:
    return [_upload(file) if isinstance(file, File) else file for file in files]


def budget_of(caps: Caps | None) -> Budget | None:
    return Budget(**dict(caps)) if caps else None


def _usable(schema: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if len(json.dumps(schema)) > limits.TEXT_BYTES:
        raise ValueError("it is larger than the limit of 1 MiB")
    try:
        fault = problem_with(schema)
    except RecursionError:
        fault = "it is nested too deeply"
    if fault:
        raise ValueError(fault)
    return schema


Files = Annotated[
    list[str | File],
    Field(max_length=limits.ATTACHED_FILES, description="Each is sent along, or is a path on the server."),
]
_IN_JSON: dict[str, Any] = {
    "cwd": str | None,
    "files": Files,
    "budget": Caps | None,
    "attempts": Annotated[int, Field(ge=1, le=limits.ATTEMPTS)] | list[str] | None,
}


def _field(name: str) -> tuple[Any, Any]:
    field, option = Options.model_fields[name], Options.declared()[name]
    kind = _IN_JSON.get(name) or field.rebuild_annotation()
    if name not in _IN_JSON and get_origin(field.annotation) is tuple:
        kind = Annotated[kind, Strict(False)]  # JSON has only lists.
    return kind, Field(field.default, description=option.help.removesuffix(" Repeatable.").replace("--", ""))


if TYPE_CHECKING:
    _Options = Body
else:
    _Options = create_model("_Options", __base__=Body, **{name: _field(name) for name in StartOptions.__annotations__})


class WithOptions(_Options):
    def options(self) -> Any:
        """Only those that were given, since a fork keeps the others as they were."""
        given = {name: getattr(self, name) for name in self.model_fields_set & StartOptions.__optional_keys__}
        if "files" in given:
            given["files"] = attachments(given["files"])
        if "budget" in given:
            given["budget"] = budget_of(given["budget"])
        return given


class WithOutput(WithOptions):
    output_schema: Annotated[dict[str, JsonValue], AfterValidator(_usable)] | None = None
    """A JSON Schema (draft 2020-12) for the answer, which then comes as the report's `output`."""

    @property
    def output(self) -> Any:
        return self.output_schema and JsonSchema(json.dumps(self.output_schema))


class Client(Body):
    """The arguments of `Squad()` in Python."""

    model: str | None = None
    """The model for the session and all its subagents."""
    project_files: bool = True
    """Whether to use the project's presets, skills and AGENTS.md."""
    retention: float | None = Field(None, ge=1, le=1e10)
    """For how many seconds the conversation is kept once it has settled."""
    budget: Caps | None = None
    """For the whole conversation."""

    def arguments(self) -> dict[str, Any]:
        return dict(self) | {"budget": budget_of(self.budget)}


class InConversation(WithOutput):
    conversation: Name | None = None
    """The one to join. By default, a new one."""
    client: Client = Client()


class Start(InConversation):
    task: Text


class Item(WithOptions):
    task: Text


class Batch(InConversation):
    tasks: list[str | Item] = Field(max_length=MOST_ITEMS)
    concurrency: int = Field(DEFAULT_CONCURRENCY, ge=1)
    retry_model: str | None = None
    """An item that fails starts afresh on this model."""


class Fork(WithOutput):
    text: Text | None = None
    step: int | None = Field(None, ge=0)
    """How many of the original's steps it begins with. By default, all."""


class Message(Body):
    text: Text
    notify_parent: bool | None = None
    files: Files = []


class Apply(Body):
    branch: str | None = None
    """Commit there, and leave the files alone."""
    message: str | None = None
    cwd: str | None = None
    """A directory of the repository, on the server."""


class Undo(Body):
    force: bool = False
    """Also take back what somebody else may have changed."""
    cwd: str | None = None
    """Where an isolated session's changes were applied."""


class Approval(Body):
    always: bool = False
    """Also approve the same request for the rest of the tree."""


class Denial(Body):
    reason: str = ""


class Answer(Body):
    text: Text


class Handoff(Body):
    content: str
