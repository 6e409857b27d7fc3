"""The warnings and the invalid records of one source."""

import json
from collections import Counter, defaultdict
from pathlib import Path

from ..model.example import InputError
from .atomic_writes import write_atomically
from .source import ReadWarning, SourceRecord

MAX_REPORTED = 5


class ReadReport:
    """Counts of repairs and omissions, each with its first locations, and the invalid records."""

    def __init__(self, source: str) -> None:
        """Start an empty report on the source with the name `source`."""
        self.source = source
        self.counts: Counter[str] = Counter()
        self.locations: dict[str, list[str]] = defaultdict(list)
        self.invalid: list[SourceRecord] = []

    def add(self, warning: ReadWarning) -> None:
        """Count `warning`."""
        self.counts[warning.kind] += 1
        if self.counts[warning.kind] <= MAX_REPORTED:
            self.locations[warning.kind].append(warning.location)

    def format_warnings(self) -> list[str]:
        """Return one line per kind of warning."""
        return [
            f"{self.source}: {kind}: {count:,} "
            f"({'; '.join(self.locations[kind])}{'; ...' if count > MAX_REPORTED else ''})"
            for kind, count in self.counts.items()
        ]

    def format_problems(self) -> list[str]:
        """Return one line per invalid record."""
        return [
            f"{self.source}{'' if row.location == self.source else ', ' + row.location}: {row.problem}"
            for row in self.invalid
        ]

    def create_error(self, hint: bool) -> InputError:
        """Return the error that lists the first invalid records. With `hint`, it suggests `--skip_invalid`."""
        lines = self.format_problems()[:MAX_REPORTED]
        if len(self.invalid) > MAX_REPORTED:
            lines.append("More rows cannot be read.")
        if hint:
            lines.append(f"To go on without such {self.invalid[0].unit}s, pass --skip_invalid.")
        return InputError("\n".join(lines))

    def close(self, invalid_file: Path) -> list[str]:
        """Write the skipped records, if there are any, to `invalid_file`, and return the lines to show."""
        if not self.invalid:
            return self.format_warnings()
        if invalid_file.is_file() and Path(self.source).exists() and invalid_file.samefile(self.source):
            raise InputError(f"The skipped rows would overwrite the input {invalid_file}. Rename or move that file.")
        if invalid_file.exists() and not invalid_file.is_file():
            self._write_invalid_records(invalid_file)
        else:
            with write_atomically(invalid_file) as temporary_path:
                self._write_invalid_records(temporary_path)
        counts = Counter(row.unit for row in self.invalid)
        summary = ", ".join(f"skipped {unit}s: {count:,}" for unit, count in counts.items())
        return [*self.format_warnings(), f"{self.source}: {summary} (written to {invalid_file})"]

    def _write_invalid_records(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", errors="backslashreplace") as file:
            for row in self.invalid:
                entry = {"file": self.source, "place": row.location, "problem": row.problem, "row": row.record}
                file.write(json.dumps(entry, ensure_ascii=False, default=str) + "\n")
