"""Prints Markdown tables a row at a time, and keeps the same figures as JSON."""

import json
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

Row = dict[str, object]


@dataclass(frozen=True)
class Column:
    """`template` is formatted with a row's figures. A row that lacks one of them shows a dash."""

    heading: str
    template: str

    def cell(self, row: Mapping[str, object]) -> str:
        try:
            return self.template.format_map(row)
        except KeyError:
            return "-"


def _print_cells(cells: Sequence[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


class Report:
    def __init__(self, json_file: Path | None) -> None:
        self.failures: list[str] = []
        self._json_file = json_file
        self._tables: list[dict[str, object]] = []
        self._columns: Sequence[Column] = ()
        self._rows: list[Row] = []

    def table(self, title: str, hardware: str, legend: str, columns: Sequence[Column]) -> None:
        self._columns, self._rows = columns, []
        self._tables.append({"title": title, "hardware": hardware, "rows": self._rows})
        print(f"\n## {title}\n\n{hardware}. {legend}\n")
        _print_cells(["Problem", *(column.heading for column in columns)])
        _print_cells(["---", *("---:" for _ in columns)])

    def add(self, problem: str, row: Row) -> None:
        _print_cells([problem, *(column.cell(row) for column in self._columns)])
        self._rows.append({**row, "problem": problem})
        self.save()  # A run that is cut short keeps what it has measured.

    def save(self) -> None:
        if self._json_file:
            document = {"tables": self._tables, "failures": self.failures}
            self._json_file.write_text(json.dumps(document, indent=1) + "\n")

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """An error in the block is shown and counted, and the run goes on."""
        try:
            yield
        except Exception as error:
            # An error in cleaning up hides the one that came first.
            first = error.__context__ if error.__context__ and not error.__suppress_context__ else error
            failure = f"{what}: {''.join(traceback.format_exception_only(first)).strip()}"
            self.failures.append(failure)
            print(f"FAILED {failure}", file=sys.stderr, flush=True)
