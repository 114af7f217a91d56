#!/usr/bin/env bash
# What each app's script starts from. The script defines these, and then calls `main`:
#   app seed                      makes the first data, in $live
#   app start PORT SECOND_PORT    serves a fresh copy of that data on 127.0.0.1, until it is ended
#   app state PORT SECOND_PORT    prints the app's content, from its own store
# shellcheck disable=SC2034 # The apps' scripts read these variables.
set -euo pipefail
verb=${1:?usage: app seed | start PORT SECOND_PORT | state PORT SECOND_PORT}
port=${2-}
second_port=${3-}
here=$(cd "$(dirname "$0")" && pwd)
dir=$(cd "$here/../../../.tools/apps/${here##*/}" && pwd -P)
live=$dir/live

seed() { :; }

# rows FILE QUERY...: prints the rows of an SQLite database, with tabs between the columns.
rows() {
  python3 - "$@" <<'PY'
import sqlite3, sys
db = sqlite3.connect(sys.argv[1])
db.text_factory = bytes
for query in sys.argv[2:]:
    for row in db.execute(query):
        print(*(cell.decode() if isinstance(cell, bytes) else cell for cell in row), sep="\t")
PY
}

# An app has one folder of live data, so it has one user at a time.
clear_live() {
  exec 9>"$dir/lock"
  flock --nonblock 9 || { echo "${here##*/} is in use by another run" >&2; exit 1; }
  rm -rf "$live"
}

main() {
  case $verb in
    seed)
      clear_live
      rm -rf "$dir/seed"
      mkdir "$live"
      cd "$live"
      seed
      mv "$live" "$dir/seed"
      ;;
    start)
      clear_live
      cp -a "$dir/seed" "$live"
      cd "$live"
      start
      ;;
    state) state ;;
    *) echo "unknown verb: $verb" >&2; exit 2 ;;
  esac
}
