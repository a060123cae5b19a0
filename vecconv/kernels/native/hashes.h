// A 64-bit hash of each key, to find those that repeat. It is never stored.
#pragma once

#include "rows.h"

namespace vecconv {

// The last step of SplitMix64. No two inputs give the same output.
inline uint64_t mixed(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

// The seed and the key's size are mixed with each eight bytes of it, the last padded with zeros.
inline std::vector<uint64_t> hash_keys(std::string_view keys, char key_end, uint64_t seed) {
    std::vector<uint64_t> hashes;
    const char *p = keys.data(), *const end = p + keys.size();
    for (const char* stop; (stop = find(p, end, key_end)); p = stop + 1) {
        uint64_t hash = mixed(seed + (stop - p));
        for (size_t at = 0, size = stop - p; at < size; at += 8) {
            uint64_t word = 0;
            if (end - (p + at) >= 8) std::memcpy(&word, p + at, 8);
            else std::memcpy(&word, p + at, size - at);
            hash = mixed(hash ^ (size - at < 8 ? word & ((uint64_t{1} << 8 * (size - at)) - 1) : word));
        }
        hashes.push_back(hash);
    }
    return hashes;
}

}  // namespace vecconv
