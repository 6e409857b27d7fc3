"""Temporary on-disk collections, for reading input twice in constant memory."""

import hashlib
import pickle
import sqlite3
from collections.abc import Iterator
from tempfile import TemporaryFile

from ..model.documents import Document


class Spool[Item]:
    """A list in a temporary file. Append all items, then iterate."""

    def __init__(self) -> None:
        """Create the temporary file."""
        self._file = TemporaryFile()  # noqa: SIM115
        self._count = 0

    def append(self, item: Item) -> None:
        """Add `item` at the end."""
        self._file.write(pickle.dumps(item))
        self._count += 1

    def __len__(self) -> int:
        """Return the number of items."""
        return self._count

    def __iter__(self) -> Iterator[Item]:
        """Yield the items in order."""
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))

    def __del__(self) -> None:
        """Delete the temporary file."""
        self._file.close()


class DocumentStore:
    """Documents in a temporary database, in which several annotations of one text become one document."""

    def __init__(self) -> None:
        """Create the database. SQLite keeps an unnamed one in a private temporary file."""
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE documents (digest BLOB UNIQUE, document BLOB)")
        self.is_empty = True

    def add(self, document: Document, merge_key: str | None) -> bool:
        """Store `document`, and return whether it was merged into one with the same `merge_key` and text."""
        self.is_empty = False
        digest = None
        if merge_key is not None and document.entities is not None:
            digest = hashlib.blake2b(f"{merge_key}\0{document.text}".encode(errors="replace"), digest_size=16).digest()
        try:
            row = self._database.execute("SELECT document FROM documents WHERE digest = ?", (digest,)).fetchone()
            if row:
                document = _merge_documents(pickle.loads(row[0]), document)
            self._database.execute(
                "INSERT INTO documents VALUES (?, ?) ON CONFLICT (digest) DO UPDATE SET document = excluded.document",
                (digest, pickle.dumps(document)),
            )
        except sqlite3.OperationalError as error:
            raise OSError(
                f"Cannot write to the temporary directory ({error}). Free some space, or set TMPDIR."
            ) from None
        return row is not None

    def __iter__(self) -> Iterator[Document]:
        """Yield the documents in the order of their first occurrence."""
        for (data,) in self._database.execute("SELECT document FROM documents ORDER BY rowid"):
            yield pickle.loads(data)

    def __del__(self) -> None:
        """Delete the database."""
        self._database.close()


def _merge_documents(first: Document, second: Document) -> Document:
    first.entities = list(dict.fromkeys([*(first.entities or ()), *(second.entities or ())]))
    first.relations = list(dict.fromkeys([*first.relations, *second.relations]))
    return first
