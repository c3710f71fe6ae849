#!/bin/sh
# Installs PostgreSQL and PgBouncer for the tests, unless they are where postgres.py looks.
set -eu
cd "$(dirname "$0")/../../.."

for folder in /usr/lib/postgresql/*/bin /usr/sbin .cache/postgres/bin; do PATH="$PATH:$folder"; done
if command -v initdb >/dev/null && command -v pgbouncer >/dev/null; then exit 0; fi

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    export DEBIAN_FRONTEND=noninteractive
    apt-get update -qq
    apt-get install -qq --no-install-recommends postgresql pgbouncer
elif conda=$(command -v micromamba || command -v mamba || command -v conda); then
    "$conda" create --yes --quiet --prefix "$PWD/.cache/postgres" \
        --override-channels --channel conda-forge postgresql pgbouncer
else
    echo "The server's tests need PostgreSQL and PgBouncer: put initdb and pgbouncer on PATH." >&2
    exit 1
fi
