// A list of numbers takes two passes, so that no conversion waits for the one before it. This is
// the first: vector compares find where tokens start and end.
//
// Both passes may read kOverread bytes past the end of the list.
#pragma once

#include "cpu.h"
#include "number.h"

namespace vecconv {

constexpr size_t kOverread = 64;
constexpr size_t kSpareEdges = 96;  // edges are stored in whole vectors, before they are counted

// Turns the masks of successive 64-byte blocks into token edges: start, end, start, end...
class EdgeFinder {
public:
    explicit EdgeFinder(Syntax syntax) : separated_(syntax.separator != ' ') {}

    VECCONV_AVX2 uint64_t edges(uint64_t blanks, uint64_t separators, size_t bytes_left) {
        const unsigned inside = static_cast<unsigned>(std::min<size_t>(bytes_left, 64));
        const uint64_t tokens = _bzhi_u64(~(blanks | separators), inside);
        const uint64_t edges = tokens ^ (tokens << 1 | in_token_);
        in_token_ = tokens >> 63;
        if (separated_) {
            // Among token starts and separators, every second one must be a separator.
            separators = _bzhi_u64(separators, inside);
            const uint64_t events = (edges & tokens) | separators;
            const unsigned count = _mm_popcnt_u64(events);
            const uint64_t wanted = _bzhi_u64(0xAAAAAAAAAAAAAAAA >> after_token_, count);
            misplaced_ |= _pext_u64(separators, events) ^ wanted;
            after_token_ ^= count & 1;
        }
        return edges;
    }

    bool well_separated() const { return !separated_ || (!misplaced_ && after_token_); }

private:
    bool separated_;
    uint64_t in_token_ = 0, misplaced_ = 0;
    unsigned after_token_ = 0;
};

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

VECCONV_AVX2 inline bool find_edges_avx2(const char* text, size_t size, Syntax syntax,
                                         uint32_t* edges, size_t wanted) {
    const __m256i table = _mm256_broadcastsi128_si256(blank_table());
    const __m256i separator = _mm256_set1_epi8(syntax.separator);
    EdgeFinder finder(syntax);
    size_t found = 0;
    __m256i offset = _mm256_setzero_si256();
    for (uint32_t at = 0; at <= size && found <= wanted; at += 64) {
        const __m256i low = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text + at));
        const __m256i high = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text + at + 32));
        const uint64_t blanks = equal_bits(low, _mm256_shuffle_epi8(table, low)) |
                                equal_bits(high, _mm256_shuffle_epi8(table, high)) << 32;
        const uint64_t separators = equal_bits(low, separator) | equal_bits(high, separator) << 32;
        uint64_t bits = finder.edges(blanks, separators, size - at);
        // Whole vectors are stored, needed or not: a loop over the bits would be mispredicted.
        for (int byte = 0; byte < 8; ++byte, bits >>= 8) {
            const auto* positions = reinterpret_cast<const __m256i*>(kBitPositions.of[bits & 255]);
            _mm256_storeu_si256(reinterpret_cast<__m256i*>(edges + found),
                                _mm256_add_epi32(offset, _mm256_load_si256(positions)));
            found += _mm_popcnt_u32(bits & 255);
            offset = _mm256_add_epi32(offset, _mm256_set1_epi32(8));
        }
    }
    return found == wanted && finder.well_separated();
}

}  // namespace vecconv
