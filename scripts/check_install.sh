#!/usr/bin/env bash
# Install the last commit as a wheel, an sdist and a git URL, with and without a compiler, outside
# the checkout, and run the main job each time.
#
#     scripts/check_install.sh python3.11 python3.13
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
git clone -q "$root" clone
cp -r clone/bench_data/formats .
"$1" -m venv builder
builder/bin/pip install -q build
builder/bin/python -m build -o dist clone >/dev/null

main_job() {
    env/bin/vecconv --version | grep "$1"
    env/bin/vecconv convert formats/vocal.vec.200 out.bin --force --verify
    env/bin/vecconv diff formats/vocal.vec.200 out.bin >/dev/null
    env/bin/vecconv inspect out.bin | grep packed >/dev/null
    env/bin/vecconv convert formats/vocal.vec.200 parts/ --to npy --shard-rows 100 --force
    env/bin/vecconv convert parts each/ --to vecl --workers 2 --force
}

for python in "$@"; do
    rm -rf env
    "$python" -m venv env
    for package in dist/*.whl dist/*.tar.gz "git+file://$work/clone"; do
        for compiler in with without; do
            echo "== $("$python" --version), $package, $compiler a compiler"
            tools=() kernel=native
            if [[ $compiler == without ]]; then
                tools=(CC=/nonexistent CXX=/nonexistent)
                [[ $package == *.whl ]] || kernel=portable
            fi
            env/bin/pip uninstall -q -y vecconv 2>/dev/null
            env "${tools[@]}" env/bin/pip install -q --no-cache-dir "$package"
            main_job "$kernel"
        done
    done
    env/bin/vecconv bench formats --runs 1 >/dev/null
done
echo "every install works"
