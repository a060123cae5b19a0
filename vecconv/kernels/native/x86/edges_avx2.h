// The first pass in AVX2.
#pragma once

#include "../stages.h"
#include "features.h"

namespace vecconv {

// Indexed by a byte's low four bits, this gives the byte back only if it is a blank.
VECCONV_AVX2 inline __m128i blank_table() {
    return _mm_setr_epi8(' ', -1, -1, -1, -1, -1, -1, -1, -1, '\t', '\n', -1, -1, '\r', -1, -1);
}

VECCONV_AVX2 inline uint64_t equal_bits(__m256i a, __m256i b) {
    return static_cast<uint32_t>(_mm256_movemask_epi8(_mm256_cmpeq_epi8(a, b)));
}

// For each byte, the positions of its set bits.
struct BitPositions {
    alignas(32) uint32_t of[256][8] = {};

    constexpr BitPositions() {
        for (unsigned bits = 0; bits < 256; ++bits)
            for (unsigned bit = 0, count = 0; bit < 8; ++bit)
                if (bits >> bit & 1) of[bits][count++] = bit;
    }
};
constexpr BitPositions kBitPositions;

struct Avx2Blocks {
    VECCONV_AVX2 static ByteMasks classify(const char* p, char separator) {
        const __m256i table = _mm256_broadcastsi128_si256(blank_table()), mark = _mm256_set1_epi8(separator);
        const __m256i low = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(p));
        const __m256i high = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(p + 32));
        return {equal_bits(low, _mm256_shuffle_epi8(table, low)) |
                    equal_bits(high, _mm256_shuffle_epi8(table, high)) << 32,
                equal_bits(low, mark) | equal_bits(high, mark) << 32};
    }

    // Whole vectors are stored, needed or not: a loop over the bits would be mispredicted.
    VECCONV_AVX2 static size_t store_positions(uint64_t bits, uint32_t first, uint32_t* to) {
        __m256i offset = _mm256_set1_epi32(static_cast<int>(first));
        uint32_t* const start = to;
        for (int byte = 0; byte < 8; ++byte, bits >>= 8) {
            const auto* positions = reinterpret_cast<const __m256i*>(kBitPositions.of[bits & 255]);
            _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), _mm256_add_epi32(offset, _mm256_load_si256(positions)));
            to += _mm_popcnt_u32(static_cast<unsigned>(bits & 255));
            offset = _mm256_add_epi32(offset, _mm256_set1_epi32(8));
        }
        return static_cast<size_t>(to - start);
    }
};

}  // namespace vecconv
