"""DuckDB, shut in with one local file."""

from __future__ import annotations

import glob
from pathlib import Path
from typing import Any

from proxdsl.errors import ModelError
from proxdsl.parallel import thread_count

SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",  # it would spill into the user's folder
}


class Database:
    """Runs queries, in which `$file` is the file. Users' text goes in only as parameters."""

    def __init__(self, path: Path) -> None:
        import duckdb

        self.path, self.errors = path, duckdb
        # DuckDB takes a name for a pattern, and a relative one perhaps for a URL.
        whole = str(path.resolve())
        self.pattern = glob.escape(whole)
        self.connection = duckdb.connect(config=SETTINGS | {"threads": thread_count()})
        self.connection.execute("set allowed_paths = $paths", {"paths": [whole, self.pattern]})
        self.connection.execute("set enable_external_access = false")

    def columns(self, query: str, **parameters: Any) -> list[Any]:
        if "$file" in query:
            parameters["file"] = self.pattern
        try:
            with self.connection.cursor() as cursor:  # each thread needs its own
                cursor.execute("set enable_progress_bar = false")
                return list(cursor.execute(query, parameters).fetchnumpy().values())
        except RuntimeError as error:
            if "interrupted" not in str(error):  # which is how DuckDB passes on a Ctrl-C
                raise
            raise KeyboardInterrupt from None
        except self.errors.OutOfMemoryException:
            raise MemoryError from None
        except self.errors.Error as error:
            cause = str(error).partition("Possible")[0].partition("\nLINE")[0]
            cause = " ".join(cause.partition("Error: ")[2].split())
            raise ModelError(f"{self.path} can't be read: {cause:.400}") from None

    def finds(self, query: str, **parameters: Any) -> bool:
        return len(self.columns(f"select 1 {query} limit 1", **parameters)[0]) > 0
