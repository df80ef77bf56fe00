#!/bin/bash
# Writes database.sql.zst: a dump of the Postgres database that release 0.1.0 creates from its own export.
# Usage: make.sh PATH_TO_TIDINGS_0.1.0 URL_OF_AN_EMPTY_DATABASE. It needs pg_dump and zstd.
set -euo pipefail
directory=$(dirname "$(realpath "$0")")

"$1" import "$directory/../0.1.0/export.jsonl.zst" --database "$2"
# The test sends the dump as SQL, so it must have no COPY data and no psql commands.
pg_dump --inserts --no-owner --no-privileges "$2" | grep -Ev '^\\(un)?restrict ' |
    zstd -19 >"$directory/database.sql.zst"
