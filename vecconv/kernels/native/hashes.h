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

template <class Visit>
void each_hash(const std::vector<std::string_view>& blocks, Visit visit) {
    for (const std::string_view block : blocks)
        for (size_t at = 0; at + 8 <= block.size(); at += 8) {
            uint64_t hash;
            std::memcpy(&hash, block.data() + at, 8);
            visit(hash);
        }
}

// Copies the hashes that share a slot with another, of eight slots for each: about one in eight.
// Sorting them all takes longer than loading their rows.
inline size_t sift_hashes(const std::vector<std::string_view>& blocks, size_t count, char* out) {
    struct Slots { uint32_t taken, shared; };
    std::vector<Slots> table(std::min<size_t>(count / 4 + 1, UINT32_MAX));
    const auto slots = [&](uint64_t hash) -> Slots& { return table[(hash >> 32) * table.size() >> 32]; };
    each_hash(blocks, [&](uint64_t hash) {
        Slots& some = slots(hash);
        const uint32_t bit = uint32_t{1} << hash % 32;
        some.shared |= some.taken & bit;
        some.taken |= bit;
    });
    size_t kept = 0;
    each_hash(blocks, [&](uint64_t hash) {
        std::memcpy(out + 8 * kept, &hash, 8);
        kept += slots(hash).shared >> hash % 32 & 1;
    });
    return kept;
}

}  // namespace vecconv
