"""Reads the JSON Schema file of `--output`."""

import json

import click

from squad.core import limits
from squad.core.output_types import JsonSchema
from squad.core.schema_check import EXAMPLE, problem_with


def read_schema(path: str) -> JsonSchema:
    try:
        with open(path, "rb") as file:
            data = file.read(limits.TEXT_BYTES + 1)
        if len(data) > limits.TEXT_BYTES:
            raise click.BadParameter(f"{path} is larger than the limit of 1 MiB. Use a smaller schema.")
        schema = json.loads(data)
        text = json.dumps(schema, allow_nan=False)
        problem = problem_with(schema)
    except OSError as error:
        raise click.BadParameter(f"Cannot read the JSON Schema {path} ({error.strerror}).") from None
    except UnicodeDecodeError:
        raise click.BadParameter(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise click.BadParameter(f"{path} is not JSON ({error}). Give a JSON Schema, such as {EXAMPLE}.") from None
    except RecursionError:
        problem = "it is nested too deeply. Use a flatter one"
    if problem:
        raise click.BadParameter(f"{path} is not a JSON Schema (draft 2020-12) that squad can use: {problem}.")
    return JsonSchema(text)
