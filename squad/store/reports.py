"""Whole reports. A script only names a report's patch, which is fetched here."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from squad.core.reports import Report
from squad.store.codec import to_report
from squad.store.connection import Connection
from squad.store.patches import join_links
from squad.store.refusals import MissingValueError, refusal
from squad.store.values import few_at_once, read_blobs

Fields = dict[str, Any]


async def add_patches(connection: Connection, stored: Sequence[Fields]) -> set[str]:
    """Returns the conversations that have been deleted since the script ran, whose reports get none."""
    patched: dict[str, list[Fields]] = defaultdict(list)
    for fields in stored:
        if "patch_chain" in fields:
            patched[fields["conversation"]].append(fields)
    deleted = set()

    async def fetch(conversation: str) -> None:
        digests = list({digest for fields in patched[conversation] for digest in fields["patch_chain"].split()})
        try:
            links = dict(zip(digests, await read_blobs(connection, conversation, digests), strict=True))
        except MissingValueError:
            result, _ = await connection.run("conversation", conversation=conversation)
            if result["exists"] and not result["deleting"]:
                raise
            deleted.add(conversation)
            return
        for fields in patched[conversation]:
            fields["patch"] = (await join_links([links[digest] for digest in fields["patch_chain"].split()])).decode()

    await few_at_once(fetch, list(patched))
    return deleted


async def load_reports(connection: Connection, stored: Sequence[Fields]) -> list[Report]:
    deleted = await add_patches(connection, stored)
    return [to_report(fields) for fields in stored if fields["conversation"] not in deleted]


async def load_report(connection: Connection, fields: Fields) -> Report:
    if not (reports := await load_reports(connection, [fields])):
        raise refusal({"refused": "session", "detail": fields["id"]})
    return reports[0]
