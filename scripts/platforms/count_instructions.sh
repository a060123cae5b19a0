#!/usr/bin/env bash
# Instructions for each value, parsing and printing, as qemu counts them. Its times mean nothing.
# It needs g++, and Debian's g++-aarch64-linux-gnu and qemu-user.
set -euo pipefail
source "$(dirname "$0")/common.sh"

count() {
    "qemu-$1" -cpu max -singlestep -d exec,nochain "$scratch/$1" "${@:2}" 2>&1 | grep -c '^Trace'
}

for pair in x86_64:avx2 aarch64:neon; do
    machine=${pair%:*}
    "$machine-linux-gnu-g++" "${kernel_flags[@]}" -static -Ivecconv/kernels/native \
        scripts/platforms/count_instructions.cpp -o "$scratch/$machine"
    for kernel in plain "${pair#*:}"; do
        for job in parse print; do
            # Ten more rows of 768 values, so that starting up does not count.
            more=$(($(count "$machine" "$kernel" $job 11) - $(count "$machine" "$kernel" $job 1)))
            echo "$machine $kernel $job: $((more / 7680))"
        done
    done
done
