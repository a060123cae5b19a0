// A list of numbers in two passes: vector compares find where tokens start and end, then each
// token is converted on its own, so that no conversion waits for the one before it.
//
// Everything here may read kOverread bytes past the end of the list.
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

VECCONV_AVX2 inline bool find_edges_avx2(const char* text, size_t size, Syntax syntax,
                                         uint32_t* edges, size_t wanted) {
    const __m256i table = _mm256_broadcastsi128_si256(blank_table());
    const __m256i separator = _mm256_set1_epi8(syntax.separator);
    EdgeFinder finder(syntax);
    size_t found = 0;
    for (uint32_t at = 0; at <= size && found <= wanted; at += 64) {
        const __m256i low = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text + at));
        const __m256i high = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(text + at + 32));
        const uint64_t blanks = equal_bits(low, _mm256_shuffle_epi8(table, low)) |
                                equal_bits(high, _mm256_shuffle_epi8(table, high)) << 32;
        const uint64_t separators = equal_bits(low, separator) | equal_bits(high, separator) << 32;
        uint64_t bits = finder.edges(blanks, separators, size - at);
        uint32_t* next = edges + found;
        found += _mm_popcnt_u64(bits);
        // Twelve at a time, needed or not: a loop that ends exactly would be mispredicted.
        do {
            for (int i = 0; i < 12; ++i, bits = _blsr_u64(bits)) *next++ = at + _tzcnt_u64(bits);
        } while (bits);
    }
    return found == wanted && finder.well_separated();
}

// The first 16 digits of a token as an integer, padded on the right with zeros.
VECCONV_AVX2 inline int64_t leading_digits(const char* p, int before_point, int count) {
    const __m128i lane = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    __m128i digits = _mm_blendv_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(p + 1)),
                                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(p)),
                                     _mm_cmpgt_epi8(_mm_set1_epi8(before_point), lane));
    digits = _mm_and_si128(_mm_sub_epi8(digits, _mm_set1_epi8('0')),
                           _mm_cmpgt_epi8(_mm_set1_epi8(count), lane));
    const __m128i twos = _mm_maddubs_epi16(digits, _mm_set1_epi16(1 << 8 | 10));
    const __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
    const uint64_t eights = _mm_cvtsi128_si64(
        _mm_madd_epi16(_mm_packus_epi32(fours, fours), _mm_set1_epi32(1 << 16 | 10000)));
    return (eights & 0xFFFFFFFF) * 100'000'000 + (eights >> 32);
}

// Tokens of the form -ddd.ddde-dd, under 32 bytes; false leaves the token to parse_number.
VECCONV_AVX2 inline bool parse_usual(const char* p, const char* end, char point, float& out) {
    const bool negative = *p == '-';
    p += negative;
    if (end - p > 31) return false;
    const int size = static_cast<int>(end - p);
    const __m256i values = _mm256_sub_epi8(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(p)),
                                           _mm256_set1_epi8('0'));
    const uint32_t others = ~equal_bits(values, _mm256_min_epu8(values, _mm256_set1_epi8(9))) |
                            ~0u << size;
    const int before_point = _tzcnt_u32(others);
    const bool has_point = before_point < size && p[before_point] == point;
    const int digits_end = has_point ? _tzcnt_u32(_blsr_u32(others)) : before_point;
    const int count = digits_end - has_point;
    int exponent = 0;
    if (digits_end != size) {
        const char* const e = p + digits_end;
        if (digits_end + 4 != size || (e[0] | 0x20) != 'e' || ((e[1] - '+') & ~2) ||
            !is_digit(e[2]) || !is_digit(e[3]))
            return false;
        exponent = ((e[2] - '0') * 10 + (e[3] - '0')) * (',' - e[1]);  // ',' lies between + and -
    }
    return count && scale(leading_digits(p, before_point, count), before_point - 16 + exponent,
                          count > 16, negative, out);
}

VECCONV_AVX2 inline bool parse_token(const char* text, const uint32_t* edge, char point,
                                     float& out) {
    const char *p = text + edge[0], *end = text + edge[1];
    return __builtin_expect(parse_usual(p, end, point, out), 1) || parse_number(p, end, point, out);
}

VECCONV_AVX2 inline bool parse_tokens_avx2(const char* text, const uint32_t* edges, char point,
                                           float* out, size_t count) {
    for (size_t i = 0; i < count; ++i)
        if (!parse_token(text, edges + 2 * i, point, out[i])) return false;
    return true;
}

}  // namespace vecconv
