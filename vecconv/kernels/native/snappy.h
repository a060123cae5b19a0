// Where Snappy's data can be cut. Its compressors take 64 KiB at a time, and copy only within those.
#pragma once

#include "rows.h"

namespace vecconv {

inline Cut cut_snappy(std::string_view data, size_t most) {
    Cut cut{};
    const auto byte = [&](uint64_t at) -> uint64_t { return at < data.size() ? uint8_t(data[at]) : 0; };
    for (uint64_t at = 0, made = 0;;) {
        const uint64_t tag = byte(at++), kind = tag & 3;
        uint64_t length = kind == 1 ? (tag >> 2 & 7) + 4 : (tag >> 2) + 1;
        if (kind == 0 && length > 60) {  // a literal whose length follows
            const uint64_t width = length - 60;
            length = 1;
            for (uint64_t place = 0; place < width; ++place) length += byte(at++) << 8 * place;
        }
        at += kind == 0 ? length : kind == 3 ? 4 : kind;
        made += length;
        if (at > data.size() || made > most) return cut;
        if (made % (1 << 16) == 0) cut.end = size_t(at), cut.units = size_t(made);
    }
}

}  // namespace vecconv
