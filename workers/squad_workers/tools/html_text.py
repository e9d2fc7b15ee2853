"""The program that turns HTML into Markdown: `[html, url, seconds]` as JSON on stdin, the text on stdout."""

import json
import re
import signal
import sys
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter


def readable(html: str, url: str) -> str:
    page = BeautifulSoup(html, "html.parser")
    for unseen in page.select("script, style, template, svg, img[src^='data:']"):
        unseen.extract()
    for link in page.select("a[href]"):
        with suppress(ValueError):
            link["href"] = urljoin(url, str(link["href"]))
    converter = MarkdownConverter(heading_style="atx", escape_asterisks=False, escape_underscores=False)
    return re.sub(r"\n{3,}", "\n\n", converter.convert_soup(page)).strip()


def main() -> None:
    html, url, seconds = json.load(sys.stdin)
    signal.setitimer(signal.ITIMER_REAL, seconds)  # Fatal, should no worker be left to kill this process.
    sys.setrecursionlimit(50_000)  # Unclosed tags nest.
    sys.stdout.buffer.write(readable(html, url).encode(errors="replace"))


if __name__ == "__main__":
    main()
