# shellcheck shell=bash
# Source this in bash. `start_postgres` runs a throwaway PostgreSQL with pgvector until the shell
# exits, and exports VECCONV_TEST_POSTGRES, without which the tests that need it are skipped.

start_postgres() {
    local cache="${XDG_CACHE_HOME:-$HOME/.cache}" port
    postgres_as=(env)
    if ((EUID == 0)); then
        # PostgreSQL refuses to run as root, and no other user can enter root's home.
        cache=/var/cache
        postgres_as=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
    fi
    postgres_home="$cache/vecconv/postgres"
    if [[ ! -e $postgres_home/.complete ]]; then
        if ! command -v micromamba >/dev/null; then
            echo "micromamba is missing, so the tests against PostgreSQL will be skipped" >&2
            return 0
        fi
        rm -rf "$postgres_home"
        (umask 022 && micromamba create -q -y -p "$postgres_home" -c conda-forge postgresql pgvector) || return
        touch "$postgres_home/.complete"
    fi

    postgres_data=$(mktemp -d)
    trap stop_postgres EXIT
    # Other users of the machine can reach loopback too.
    local password
    password=$(python3 -c 'import secrets; print(secrets.token_hex())')
    echo "$password" >"$postgres_data/password"
    ((EUID != 0)) || chown -R nobody "$postgres_data"
    port=$(python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
    postgres_tool initdb -D db -U vecconv -A scram-sha-256 --pwfile password -E UTF8 \
        --no-locale --no-sync >/dev/null || return
    postgres_tool pg_ctl start -s -w -D db -l log \
        -o "-h 127.0.0.1 -p $port -c unix_socket_directories= -c fsync=off" ||
        { cat "$postgres_data/log" >&2 && return 1; }
    export VECCONV_TEST_POSTGRES="postgresql://vecconv:$password@127.0.0.1:$port/postgres"
    export VECCONV_TEST_PSQL="$postgres_home/bin/psql"
}

stop_postgres() {
    if [[ -e $postgres_data/db/postmaster.pid ]]; then
        postgres_tool pg_ctl stop -s -D db -m immediate || true
    fi
    rm -rf "$postgres_data"
}

postgres_tool() (
    cd "$postgres_data" && "${postgres_as[@]}" "$postgres_home/bin/$1" "${@:2}"
)
