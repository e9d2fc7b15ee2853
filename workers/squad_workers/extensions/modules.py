"""Imports the user's modules and finds their tools. Only a host does this."""

import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from squad.core.errors import SettingsError
from squad.core.limits import shorten
from squad.core.tool_decorator import MARK, Declaration
from squad_workers.extensions.schemas import arguments_model, json_schema

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")


class Function:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.name = function.__name__
        if not _NAME.fullmatch(self.name):
            raise SettingsError("its name must be a letter, then up to 63 ASCII letters, digits or _. Rename it")
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise SettingsError("it is a generator. Return the whole result")
        self.function = function
        self.arguments = arguments_model(function)
        self._parameters = list(inspect.signature(function).parameters.values())
        self.manifest = {
            "name": self.name,
            "description": inspect.getdoc(function) or self.name,
            "parameters": json_schema(self.arguments),
            **getattr(function, MARK)._asdict(),
        }

    def apply(self, checked: Any) -> Any:
        pairs = [(parameter, value) for parameter, (_, value) in zip(self._parameters, checked, strict=True)]
        by_position = [value for parameter, value in pairs if parameter.kind is parameter.POSITIONAL_ONLY]
        return self.function(*by_position, **{parameter.name: value for parameter, value in pairs[len(by_position) :]})


def load(modules: Sequence[str]) -> dict[str, Function]:
    sys.path.insert(0, str(Path.cwd()))
    found: dict[str, Function] = {}
    for module in modules:
        for function in _functions_in(module):
            if found.setdefault(function.name.lower(), function).function is not function.function:
                raise SettingsError(f"Two tools are named {function.name}, one of them in {module}. Rename one.")
    return {function.name: function for function in found.values()}


def explain(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _functions_in(module: str) -> list[Function]:
    try:
        members = list(vars(_import(module)).values())
    except BaseException as error:
        problem = f"{shorten(explain(error), 300)}{_place(error)}"
        raise SettingsError(f"Cannot load the tools in {module} ({problem}). Correct the module or its name.") from None
    marked = [member for member in members if isinstance(inspect.getattr_static(member, MARK, None), Declaration)]
    if not marked:
        raise SettingsError(f"{module} has no tools. Put @squad.tool on a function at its top level.")
    return [_checked(function, module) for function in marked]


def _checked(function: Callable[..., Any], module: str) -> Function:
    try:
        return Function(function)
    except SettingsError as error:
        problem = str(error)
    except Exception as error:
        cause = shorten(explain(error).split(". ")[0], 200)
        problem = f"its types give no JSON schema ({cause}). Use plain types or pydantic models"
    raise SettingsError(f"{function.__name__} in {module} cannot be a tool: {problem}.")


def _place(error: BaseException) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    return f", at {frames[0].filename}:{frames[0].lineno}" if frames else ""


class _Uncached(SourceFileLoader):
    """Python's cache misses an edit that keeps the file's size and falls in the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _import(module: str) -> ModuleType:
    spec = _spec_of_file(module) if module.endswith(".py") else importlib.util.find_spec(module)
    if spec is None:
        raise ModuleNotFoundError(f"it is neither in {Path.cwd()} nor installed")
    if spec.name in sys.modules or not isinstance(spec.loader, SourceFileLoader):
        return importlib.import_module(spec.name)
    sys.modules[spec.name] = loaded = importlib.util.module_from_spec(spec)
    _Uncached(spec.name, spec.loader.path).exec_module(loaded)
    return loaded


def _spec_of_file(module: str) -> ModuleSpec | None:
    path = Path(module).expanduser().absolute()
    sys.path.insert(0, str(path.parent))
    name = path.stem
    while name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(path):
        name += "_"
    return importlib.util.spec_from_file_location(name, path)
