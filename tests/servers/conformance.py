"""`python -m tests.servers.conformance` runs the scenarios of MCP's official suite that apply to squad.

docs/mcp.md says how to install the suite, and why its other scenarios do not apply. `--all` runs those for servers too.
"""

import asyncio
import re
import shlex
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from tests.harness import Fleet
from tests.servers.http.serving import TOKEN, serving

AS_SERVER = ("server-initialize", "ping", "tools-list", "server-sse-multiple-streams", "dns-rebinding-protection")
AS_CLIENT = ("initialize", "tools_call", "sse-retry")


async def add_token(port, reader, writer):
    """The suite cannot send one. Every other byte, Host and Origin included, is passed on as it is."""
    answers, requests = await asyncio.open_connection("127.0.0.1", port)

    async def relay(source, sink, header=""):
        with suppress(ConnectionError):
            while data := await source.read(1 << 16):
                sink.write(re.sub(rb"^[A-Z]+ \S+ HTTP/1.1\r\n", rb"\g<0>" + header.encode(), data))
        sink.close()

    await asyncio.gather(relay(reader, requests, f"Authorization: Bearer {TOKEN}\r\n"), relay(answers, writer))


async def passes(*arguments):
    suite = await asyncio.create_subprocess_exec("conformance", *arguments)
    return await suite.wait() == 0


async def run(port):
    async with await asyncio.start_server(lambda *streams: add_token(port, *streams), "127.0.0.1", 0) as relay:
        server = ("server", "--url", f"http://127.0.0.1:{relay.sockets[0].getsockname()[1]}/mcp")
        if "--all" in sys.argv:
            return {"server, all": await passes(*server, "--suite", "all")}
        results = {f"server, {name}": await passes(*server, "--scenario", name) for name in AS_SERVER}
    command = shlex.join([sys.executable, "-m", "tests.servers.conforming_client"])
    client = ("client", "--command", command, "--timeout", "180000")  # It has a whole fleet to start.
    return results | {f"client, {name}": await passes(*client, "--scenario", name) for name in AS_CLIENT}


def main():
    if not shutil.which("conformance"):
        sys.exit("The suite's `conformance` command is not on the PATH. docs/mcp.md says how to install it.")
    with TemporaryDirectory() as folder, Fleet(Path(folder)) as fleet, serving(fleet) as server:
        results = asyncio.run(run(urlsplit(server.url).port))
    for name, passed in results.items():
        print(f"{'passed' if passed else 'FAILED'}  {name}")
    sys.exit(not all(results.values()))


if __name__ == "__main__":
    main()
