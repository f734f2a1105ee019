"""Prints the manual page, made from the help of the kremperf that is given."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def escape(text: str) -> str:
    text = text.replace("\N{HORIZONTAL ELLIPSIS}", "...")
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq")


def paragraph_markup(paragraph: str) -> Iterator[str]:
    """One of the blocks that blank lines divide the help into."""
    heading, *lines = paragraph.splitlines()
    if heading == "Help Options:":
        return
    if heading == "Application Options:":
        for line in lines:
            option, _, meaning = line.strip().partition("  ")
            yield from (".TP", f".B {escape(option)}", escape(meaning.strip()))
    elif heading == "Usage:":
        yield f".B {escape(lines[0].strip())}"
    elif any(line.startswith(" ") for line in (heading, *lines)):
        yield from (".PP", ".EX", *map(escape, (heading, *lines)), ".EE")
    else:
        yield from (".PP", *map(escape, (heading, *lines)))


def command_sections(kremperf: str) -> Iterator[str]:
    listing = output_of(kremperf, "--help").partition("Commands:\n")[2].partition("\n\n")[0]
    for name in re.findall(r"^  (\w+)", listing, re.MULTILINE):
        yield f".SS {name}"
        for paragraph in output_of(kremperf, name, "--help").split("\n\n"):
            if paragraph.strip():
                yield from paragraph_markup(paragraph.strip("\n"))


def main() -> None:
    kremperf = sys.argv[1]
    page = Path(__file__).with_name("kremperf.1.in").read_text(encoding="utf-8")
    page = page.replace("@VERSION@", output_of(kremperf, "--version").strip())
    sys.stdout.write(page.replace("@COMMANDS@", "\n".join(command_sections(kremperf))))


if __name__ == "__main__":
    main()
