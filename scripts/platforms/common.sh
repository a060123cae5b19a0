# shellcheck shell=bash disable=SC2034
# What the checks of other platforms share. Tools are kept in the user's cache between runs.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit
cache="${XDG_CACHE_HOME:-$HOME/.cache}/vecconv"
kernel_source=vecconv/kernels/native/module.cpp
kernel_flags=(-std=c++17 -O3 -g0 -fno-fast-math -ffp-contract=off -fsigned-char
    -Wall -Wextra -Werror -DPy_LIMITED_API=0x030B0000)
python_headers=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# once NAME COMMAND...: runs the command, which fills $cache/NAME, unless it has succeeded before.
once() {
    if [[ ! -e $cache/$1/.complete ]]; then
        rm -rf "${cache:?}/$1"
        "${@:2}"
        touch "$cache/$1/.complete"
    fi
}

# Zig's C++ compiler is Clang with the headers of macOS and Windows.
zig_cxx() {
    once zig python3 -m pip install -q --target "$cache/zig" ziglang
    PYTHONPATH="$cache/zig" python3 -m ziglang c++ "$@"
}

# Unlike pip, uv can choose the lowest versions, and the dependencies of another system.
uv() {
    once uv python3 -m pip install -q --target "$cache/uv" uv
    "$cache/uv/bin/uv" "$@"
}

# The package and its tests without a kernel, so that the installed one stays as it is.
copy_project() {
    cp -r vecconv tests scripts pyproject.toml "$scratch"
    rm -f "$scratch"/vecconv/kernels/_native*
}
