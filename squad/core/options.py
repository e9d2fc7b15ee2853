"""What a caller may ask of a new session.

To add an option, declare a field with its `Option`, and name it in `StartOptions` for type checkers. The field goes in
`RunOptions` if only the worker reads it, which finds it in `spec.run`; in `PresetOptions` if it is also a preset's key;
and otherwise in `Options`. Its default must mean "as before" and never change, because idempotency keys compare what
differs from the defaults.
"""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypedDict

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    model_validator,
)

from squad.core import tool_names
from squad.core.attachments import Upload
from squad.core.checks import CHECK_TRIES, checked_command, checked_glob
from squad.core.errors import InvalidInputError
from squad.core.limits import ATTACHED_FILES, ATTEMPTS
from squad.core.model_options import Effort, checked_model_options
from squad.core.output_types import schema_of
from squad.core.reports import Budget, Record
from squad.core.scheduling import Priority
from squad.core.tool import describe


@dataclass(frozen=True)
class Option:
    """What there is to say about a field besides its type and its default."""

    help: str
    flag: str | None = None
    """Its flag on the commands that start sessions, as their help shows it: `--queue NAME`. See cli/option_flags.py."""
    incidental: bool = False
    """Changing it does not make a batch's item another one, so a resumed batch need not start over."""
    inherited: bool = False
    """In `RunOptions`: a subagent has its parent's value unless it is given one, and can only add to a tuple."""
    is_command: bool = False
    """A shell runs it, so no task file may set it: data with a column of that name would become a command."""


class StartOptions(TypedDict, total=False):
    """The keyword arguments of `start`."""

    preset: str | None
    instructions: str | None
    label: str | None
    model: str | None
    cwd: str | os.PathLike[str] | None
    files: Sequence[str | os.PathLike[str]]
    max_iterations: int | None
    effort: Effort | None
    model_options: Mapping[str, Any] | None
    fallbacks: Sequence[str]
    asks: bool
    approve: Sequence[str]
    attempts: int | Sequence[str] | None
    at_once: int | None
    notify_parent: bool
    timeout: float | None
    queue: str | None
    priority: Priority
    budget: Budget | None
    isolation: Literal["worktree"] | None
    base: str | None
    repo: str | None
    ref: str | None
    setup: str | None
    compare: str | None
    check: str | None
    check_tries: int | None
    protect: Sequence[str]
    metadata: Mapping[str, Any] | None
    inbox: str | None
    stream: bool


class PresetOptions(Record):
    """The run options that are also keys of a preset. A repository can set these, so none may widen a permission."""

    max_iterations: Annotated[
        int | None,
        Field(ge=1, le=999_999_999),
        Option("The most model calls in a turn.", "--max-iterations N", incidental=True),
    ] = None
    effort: Annotated[Effort | None, Option("How hard the model thinks.", "--effort")] = None
    model_options: Annotated[
        dict[str, Any] | None,
        AfterValidator(lambda given: given and checked_model_options(given)),
        Option("More parameters for the model, such as temperature.", "--model-options JSON"),
    ] = None
    fallbacks: Annotated[
        tuple[str, ...],
        Field(max_length=10),
        Option("A model to go on with if this one is down. Repeatable.", "--fallback MODEL", incidental=True),
    ] = ()
    approve: Annotated[
        tuple[Annotated[str, AfterValidator(tool_names.checked)], ...],
        Field(max_length=200),
        Option("A tool whose every call needs approval. Repeatable.", "--approve TOOL", inherited=True),
    ] = ()
    check_tries: Annotated[
        int | None,
        Field(ge=1, le=100),
        Option(f"How often the check may run in a turn ({CHECK_TRIES}).", "--check-tries N", incidental=True),
    ] = None
    protect: Annotated[
        tuple[Annotated[str, AfterValidator(checked_glob)], ...],
        Field(max_length=200),
        Option("Files whose change fails the check. Repeatable.", "--protect GLOB"),
    ] = ()


class RunOptions(PresetOptions):
    """The options that only the worker reads."""

    asks: Annotated[
        bool,
        Option("Somebody will answer approvals and questions.", "--asks/--no-asks", incidental=True, inherited=True),
    ] = False
    # It gets the network, so neither a preset nor a tool's argument may ever supply it.
    setup: Annotated[
        str | None,
        Field(min_length=1, max_length=10_000, pattern=r"^[^\x00]*$"),
        Option("Prepares an isolated checkout, such as `npm ci`.", "--setup COMMAND", inherited=True, is_command=True),
    ] = None
    compare: Annotated[
        str | None,
        Field(min_length=1, max_length=250),
        Option("A git ref that an isolated session can diff against.", "--compare REF", inherited=True),
    ] = None
    # No preset's key, or a repository could run a command in a session that was granted none.
    check: Annotated[
        str | None,
        Field(max_length=10_000),
        AfterValidator(lambda given: given if given is None else checked_command(given)),
        Option("A command that must pass before the session completes.", "--check COMMAND", is_command=True),
    ] = None

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """The fields that a user may set."""
        fields = cls.model_fields.items()
        return {name: each for name, field in fields for each in field.metadata if isinstance(each, Option)}

    @classmethod
    def chosen(cls, given: "RunOptions", preset: object, parent: "RunOptions | None") -> Self:
        """Each option as it was given; or else the preset's attribute of that name; or else as it is inherited."""
        values = {}
        for name, option in cls.declared().items():
            default = cls.model_fields[name].get_default(call_default_factory=True)
            inherited = getattr(parent, name) if parent and option.inherited else default
            choices = (getattr(given, name), getattr(preset, name, default), inherited)
            made = [choice for choice in choices if choice != default]
            if made and option.inherited and isinstance(made[0], tuple):
                values[name] = tuple(dict.fromkeys(each for choice in reversed(made) for each in choice))
            elif made:
                values[name] = made[0]
        return cls.model_validate(values)


def _read_attempts(given: object) -> object:
    """A flag or a table's cell gives text: a number, or models with commas between."""
    if isinstance(given, str):
        given = int(given) if given.strip().isdecimal() else [name.strip() for name in given.split(",")]
    if given is None or (type(given) is int and 1 <= given <= ATTEMPTS):
        return given
    names = given if isinstance(given, list | tuple) else ()
    if 1 <= len(names) <= ATTEMPTS and all(isinstance(name, str) and name.strip() for name in names):
        return given
    raise ValueError(f"give a number from 1 to {ATTEMPTS}, or a list of as many models")


def _path_or_upload(given: object) -> Path | Upload:
    """A plain union would name uploads in the errors of those who can only give paths."""
    if isinstance(given, Upload):
        return given
    if isinstance(given, str | os.PathLike) and isinstance(path := os.fspath(given), str):
        return Path(path)
    raise ValueError("give a path")


class Options(RunOptions):
    # The commands declare the flags of these three: `--preset` has a default for each, and the others set up a client.
    preset: Annotated[str | None, Option("The kind of agent.")] = None
    model: Annotated[str | None, Option("The model, as provider/id.")] = None
    cwd: Annotated[Path | None, Option("The directory to work in.")] = None

    label: Annotated[str | None, Option("A short name for displays.", "--label", incidental=True)] = None
    instructions: Annotated[str | None, Option("Added to the preset's prompt.", "--instructions")] = None
    files: Annotated[
        tuple[Annotated[Path | Upload, PlainValidator(_path_or_upload), PlainSerializer(str)], ...],
        Field(max_length=ATTACHED_FILES),
        Option("An image, PDF or text to attach. Repeatable.", "--file PATH"),
    ] = ()
    timeout: Annotated[
        float | None,
        Field(gt=0, le=365 * 24 * 3600),
        Option("Fail a turn that takes longer.", "--timeout SECONDS", incidental=True),
    ] = None
    queue: Annotated[str | None, Option("The fleet's queue to run on.", "--queue NAME", incidental=True)] = None
    # No preset's key and no tool's argument, or a repository or a model could put its own work first.
    priority: Annotated[
        Priority, Option("Whose turns go first when workers are busy.", "--priority", incidental=True)
    ] = "normal"
    budget: Annotated[Budget | None, Option("A hard cap on spending.", "--max-cost DOLLARS", incidental=True)] = None
    isolation: Annotated[
        Literal["worktree"] | None, Option("Work on a copy; `squad apply` merges it.", "--isolation")
    ] = None
    base: Annotated[
        str | None, Field(max_length=200), Option("Work on a copy of that isolated session's files.", "--base ID")
    ] = None
    repo: Annotated[str | None, Option("Work on a clone that the worker makes.", "--repo URL")] = None
    ref: Annotated[str | None, Option("The commit, branch or tag of --repo.", "--ref")] = None
    attempts: Annotated[
        int | tuple[str, ...] | None,
        BeforeValidator(_read_attempts),
        Option("Try N times, or once with each model; the first to pass --check wins.", "--attempts N|MODEL,MODEL"),
    ] = None
    at_once: Annotated[
        int | None, Field(ge=1), Option("How many attempts run together. Default: all.", "--at-once N", incidental=True)
    ] = None
    metadata: Annotated[
        dict[str, JsonValue] | None, Option("Your own values, which come back in the report.", "--metadata JSON")
    ] = None
    notify_parent: Annotated[
        bool, Option("Send a steer when a turn ends.", "--notify-parent/--no-notify-parent", incidental=True)
    ] = True
    inbox: Annotated[str | None, Option("The inbox that gets its steers.", "--inbox NAME", incidental=True)] = None
    stream: Annotated[bool, Option("Record replies as they are written.", "--stream", incidental=True)] = False

    # Made from the `output` argument.
    output_schema: str | None = None

    # A model's choices, which count for less than the user's `model` and `cwd`.
    by_model: bool = False
    provider_id: str | None = None
    model_id: str | None = None
    working_directory: str | None = None

    @model_validator(mode="after")
    def _one_source_of_files(self) -> Self:
        if sum(source is not None for source in (self.repo, self.base, self.cwd or self.working_directory or None)) > 1:
            raise ValueError("a repo, a base and a directory each say where the files come from; give only one")
        if self.ref is not None and self.repo is None:
            raise ValueError("ref needs repo")
        return self

    @model_validator(mode="after")
    def _attempts_make_sense(self) -> Self:
        if self.at_once is not None and self.attempts is None:
            raise ValueError("at_once needs attempts")
        if isinstance(self.attempts, tuple) and (self.model or self.model_id):
            raise ValueError("a model and a list of attempts each say which model works; give only one")
        return self

    @classmethod
    def checked(cls, **options: object) -> "Options":
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            raise InvalidInputError(f"Bad option: {describe(error)}.") from None

    @classmethod
    def from_keywords(cls, keywords: StartOptions, output: object = None) -> "Options":
        if unknown := sorted(keywords.keys() - StartOptions.__optional_keys__):
            known = ", ".join(StartOptions.__annotations__)
            raise InvalidInputError(f"There is no option {unknown[0]!r}. The options are: {known}.")
        return cls.checked(**keywords, output_schema=None if output is None else schema_of(output))

    @classmethod
    def incidental(cls) -> set[str]:
        return {name for name, option in cls.declared().items() if option.incidental}

    def identity(self, without: Collection[str] = ()) -> dict[str, Any]:
        """What an idempotency key compares. Leaving defaults out keeps it the same when a release adds an option."""
        return self.model_dump(exclude_defaults=True, exclude=set(without))
