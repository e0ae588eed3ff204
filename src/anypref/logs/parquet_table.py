"""Parquet, in one file or in parts. Each element of a list or struct is a column: obs[0], obs.x."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from anypref.errors import AnyprefError
from anypref.logs import parquet_parts
from anypref.logs.names import Name
from anypref.logs.table import EMPTY, Kind, Table, any_of, quoted, require_width, text_to_number
from anypref.store.tables import file_literal


class _Leaf(NamedTuple):
    name: Name
    sql: str
    type: str
    lengths: tuple[str, ...]  # SQL, true where a list around it has another length than the first


class ParquetTable(Table):
    def __init__(self, path: Path, connection: duckdb.DuckDBPyConnection) -> None:
        super().__init__(connection)
        self.path, self.parts = path, parquet_parts(path) if path.is_dir() else [path]
        if not self.parts:
            raise AnyprefError("The folder has no .parquet files.")
        partitioned = path.is_dir() and any(part.parent != path for part in self.parts)
        self.source = (
            f"read_parquet([{', '.join(map(file_literal, self.parts))}], union_by_name=true, "
            f"hive_partitioning={partitioned})"
        )
        self.rows = self._value("count(*)", 0)
        self.leaves: list[_Leaf] = []
        for header, kind, *_ in connection.execute(f"FROM {self.source} LIMIT 0").description:
            self.leaves += self._expand(Name.parse(header), quoted(header), kind, ())
        self.names = [leaf.name for leaf in self.leaves]
        require_width(len(self.names))

    def cell(self, column: int) -> str:
        return self.leaves[column].sql

    def number(self, column: int, flag: bool) -> str:
        _, sql, kind, _ = self.leaves[column]
        if kind in ("boolean", "float", "double", "decimal") or kind.endswith(("int", "integer")):
            return f"coalesce({sql}::DOUBLE, {EMPTY!r})"
        return text_to_number(f"{sql}::VARCHAR", flag)

    def row_checks(self, kinds: Mapping[int, Kind]) -> tuple[str, str]:
        return "false", any_of(dict.fromkeys(c for i in kinds for c in self.leaves[i].lengths))

    def find(self, row: int, column: int) -> tuple[str, str]:
        text = self._value(self.text(column), row)
        if not self.path.is_dir():
            return f"row {row + 1}", text
        for part in self.parts:
            query = f"SELECT num_rows FROM parquet_file_metadata({file_literal(part)})"
            if row < (count := self.connection.execute(query).fetchall()[0][0]):
                break
            row -= count
        return f"row {row + 1} of {part.relative_to(self.path)}", text

    def misshapen(self, row: int) -> AnyprefError:
        return AnyprefError(
            f"At {self.find(row, 0)[0]} a list is longer or shorter than it is in the first row."
        )

    def _value(self, sql: str, row: int, where: str = "true") -> Any:
        query = f"SELECT {sql} FROM {self.source} WHERE {where} LIMIT 1 OFFSET {row}"
        return next(iter(self.connection.execute(query).fetchall()), [None])[0]

    def _expand(self, name: Name, sql: str, kind: Any, lengths: tuple[str, ...]) -> Iterator[_Leaf]:
        if kind.id == "struct":
            for key, child in kind.children:
                inner = name._replace(text=f"{name.text}.{key}")
                yield from self._expand(inner, f"({sql}).{quoted(key)}", child, lengths)
        elif kind.id in ("list", "array") and (
            count := self._value(f"len({sql})", 0, f"{sql} IS NOT NULL")
        ):
            require_width(len(self.leaves) + count)
            lengths += (f"len({sql}) <> {count}",)
            for i in range(count):
                inner = name._replace(text=f"{name.text}[{i}]")
                yield from self._expand(inner, f"{sql}[{i + 1}]", kind.children[0][1], lengths)
        else:
            yield _Leaf(name, sql, kind.id, lengths)
