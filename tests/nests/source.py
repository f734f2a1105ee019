"""Writes nests as one C program, either as they are or as calls to the oracle."""

from __future__ import annotations

from collections.abc import Sequence

from tests.nests.code import Loop, Nest, Node

HEADERS = ["<math.h>", "<stdlib.h>", "<string.h>", '"tests/nests/runtime.h"']


class Program:
    def __init__(self, nests: Sequence[Nest], traced: bool = False) -> None:
        self._traced = traced
        headers = [*HEADERS, '"tests/nests/oracle.h"'] if traced else HEADERS
        self._lines = [f"#include {header}" for header in headers]
        # By seed: the line of each loop, in the order that the oracle numbers them.
        self.loop_lines: dict[int, list[int]] = {}
        # By seed: the line of the loop that repeats the nest, where the kernel holds it.
        self.repeat_lines: dict[int, int] = {}
        for nest in nests:
            self._kernel(nest)
            self._driver(nest)
        self._write(0, "", "int main(void)", "{")
        self._write(1, *(f"drive_{nest.seed}();" for nest in nests))
        self._write(0, "}")

    @property
    def text(self) -> str:
        return "\n".join(self._lines) + "\n"

    def _write(self, indent: int, *lines: str) -> None:
        self._lines += ["    " * indent + line for line in lines]

    def _trace(self, indent: int, call: str) -> None:
        if self._traced:
            self._write(indent, call)

    def _block(self, indent: int, nodes: Sequence[Node], loop_lines: list[int]) -> None:
        for node in nodes:
            if not isinstance(node, Loop):
                self._write(indent, node.trace if self._traced else node.text)
                continue
            self._trace(indent, f"trace_enter({len(loop_lines)});")
            self._write(indent, f"{node.header} {{")
            loop_lines.append(len(self._lines))
            self._trace(indent + 1, "trace_iteration();")
            self._block(indent + 1, node.body, loop_lines)
            self._write(indent, "}")
            self._trace(indent, "trace_leave();")

    def _kernel(self, nest: Nest) -> None:
        parameters = ", ".join(declaration for declaration, _ in nest.parameters) or "void"
        self._write(0, "", f"/* {', '.join(nest.features)} */", *nest.file_scope)
        self._write(0, *(each.trace if self._traced else each.text for each in nest.helpers))
        self._write(0, f"__attribute__((noinline)) void nest_{nest.seed}({parameters})", "{")
        self._write(1, *nest.locals)
        loop_lines = self.loop_lines[nest.seed] = []
        if nest.repeats_inside:
            self._write(1, "do {")
            self.repeat_lines[nest.seed] = len(self._lines)
            self._block(2, nest.body, loop_lines)
            self._write(1, "} while (nest_again());")
        else:
            self._block(1, nest.body, loop_lines)
        self._write(0, "}")

    def _driver(self, nest: Nest) -> None:
        call = f"nest_{nest.seed}({', '.join(argument for _, argument in nest.parameters)});"
        self._write(0, f"__attribute__((noinline)) void drive_{nest.seed}(void)", "{")
        self._write(1, f"nest_begin({nest.seed});", *nest.setup)
        self._write(1, call if nest.repeats_inside else f"do {call} while (nest_again());")
        self._trace(1, f"trace_report({nest.seed});")
        self._write(0, "}")
