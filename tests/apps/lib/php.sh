#!/usr/bin/env bash
# What the PHP apps share: PHP's own web server, and MariaDB.
# shellcheck source=tests/apps/lib/app.sh
. "$(dirname "$0")/../lib/app.sh"
PATH=$PATH:/usr/sbin
web=
db=

# Serves until this script is ended. PHP's workers are in a process group of their own.
serve() {
  PHP_CLI_SERVER_WORKERS=3 setsid php -d opcache.enable_cli=1 -d display_errors=0 \
    -d session.save_path="$live/sessions" -S "127.0.0.1:$port" "$@" &
  web=$!
  wait "$web"
}

stop() {
  [ -z "$web" ] || kill -- "-$web" 2>/dev/null || true
  [ -z "$db" ] || { kill "$db" && wait "$db"; } 2>/dev/null || true
  web=
  db=
}
trap stop EXIT
trap 'exit 143' TERM INT

sql() { mariadb --no-defaults -S "$dir/db.sock" -u root -N "$@"; }

# Starts MariaDB, with no TCP port.
database() {
  mariadbd --no-defaults --user="$(id -un)" --datadir="$live/db" --socket="$dir/db.sock" --skip-networking \
    --innodb-log-file-size=4M --innodb-buffer-pool-size=32M --innodb-flush-log-at-trx-commit=0 >"$dir/db.log" 2>&1 &
  db=$!
  for _ in $(seq 300); do
    if sql -e 'select 1' &>/dev/null; then return; fi
    sleep 0.2
  done
  cat "$dir/db.log" >&2
  return 1
}

new_database() {
  mariadb-install-db --no-defaults --user="$(id -un)" --datadir="$live/db" --innodb-log-file-size=4M \
    --auth-root-authentication-method=normal --skip-test-db >"$dir/db.log" 2>&1
  database
}
