// The second pass in AVX2, eight tokens at a time. A float's distance from its token says both
// whether it is the nearest, and whether it keeps the digits (digits.h).
#pragma once

#include "edges_avx2.h"

namespace vecconv {

// 16 bytes from token `i`, and 16 from token `i + 4`. Packing four of these puts all in order.
VECCONV_AVX2 inline __m256i load_pair(const char* text, const uint32_t* edges, int i) {
    const auto at = [=](int token) { return reinterpret_cast<const __m128i*>(text + edges[2 * token]); };
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128(at(i))),
                                   _mm_loadu_si128(at(i + 4)), 1);
}

VECCONV_AVX2 inline __m256i both_halves(__m128i half) { return _mm256_broadcastsi128_si256(half); }

template <int kOrder>
VECCONV_AVX2 inline __m256i pick_words(__m256i a, __m256i b) {
    return _mm256_castps_si256(_mm256_shuffle_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b), kOrder));
}

VECCONV_AVX2 inline __m256i token_sizes(const uint32_t* edges) {
    const __m256i a = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(edges));
    const __m256i b = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(edges + 8));
    const __m256i sizes = _mm256_sub_epi32(pick_words<0xDD>(a, b), pick_words<0x88>(a, b));
    return _mm256_permute4x64_epi64(sizes, 0xD8);
}

struct TokenPair {
    __m256i groups;    // of four digits, together worth value * 10^14
    __m256i negative;  // in every byte
    __m256i odd;       // not zero where a byte does not fit
    __m256i rest;      // of a long token, the groups that follow: worth 10^15 times as much
};

template <Shape kShape>
VECCONV_AVX2 inline TokenPair read_pair(const char* text, const uint32_t* edges, int i,
                                        __m256i all_sizes, char point) {
    // The point moves to the front, where it counts as a leading zero.
    const __m256i order = both_halves(_mm_setr_epi8(1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 64));
    const __m256i zeros = both_halves(_mm_insert_epi8(_mm_set1_epi8('0'), point, 0));
    const __m256i highest = both_halves(_mm_setr_epi8(0, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9));
    const __m256i tokens = load_pair(text, edges, i);
    const __m256i sizes = _mm256_shuffle_epi8(all_sizes, _mm256_set1_epi8(static_cast<char>(4 * i)));
    const __m256i negative =
        _mm256_cmpeq_epi8(_mm256_shuffle_epi8(tokens, _mm256_setzero_si256()), _mm256_set1_epi8('-'));
    const __m256i from = _mm256_sub_epi8(order, negative);
    const __m256i digits = _mm256_and_si256(_mm256_sub_epi8(_mm256_shuffle_epi8(tokens, from), zeros),
                                            _mm256_cmpgt_epi8(sizes, from));
    __m256i odd = _mm256_subs_epu8(digits, highest);
    __m256i rest = _mm256_setzero_si256();
    if constexpr (kShape == kLong) {
        // In the same order, so the first two have changed places.
        rest = _mm256_sub_epi8(_mm256_shuffle_epi8(load_pair(text + 15, edges, i), from), _mm256_set1_epi8('0'));
        rest = _mm256_and_si256(rest, _mm256_cmpgt_epi8(_mm256_sub_epi8(sizes, _mm256_set1_epi8(15)), from));
        odd = _mm256_or_si256(odd, _mm256_subs_epu8(rest, _mm256_set1_epi8(9)));
        const __m256i weights = both_halves(_mm_setr_epi8(1, 10, 10, 1, 10, 1, 10, 1, 10, 1, 10, 1, 10, 1, 10, 1));
        rest = _mm256_madd_epi16(_mm256_maddubs_epi16(rest, weights), _mm256_set1_epi32(1 << 16 | 100));
    }
    const __m256i twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    return {_mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100)), negative, odd, rest};
}

// The exponent of each token that ends in e+dd or e-dd, which is then taken off its size.
// Those that could make a value subnormal or infinite are left on, as bytes that do not fit.
VECCONV_AVX2 inline __m256i take_exponents(const char* text, const uint32_t* edges, __m256i& sizes) {
    const auto last = [=](int token) {
        int word;
        std::memcpy(&word, text + std::max(edges[2 * token + 1], 4u) - 4, 4);
        return word;
    };
    const __m256i ends =
        _mm256_setr_epi32(last(0), last(1), last(2), last(3), last(4), last(5), last(6), last(7));
    // What is left of each byte: 0 of the e, 0 of + or 2 of -, and the digits' values.
    const __m256i rest =
        _mm256_sub_epi8(_mm256_or_si256(ends, _mm256_set1_epi32(0x20)), _mm256_set1_epi32(0x30302B65));
    const __m256i odd =
        _mm256_subs_epu8(_mm256_and_si256(rest, _mm256_set1_epi32(~0x200)), _mm256_set1_epi32(0x09090000));
    const __m256i written = _mm256_srli_epi32(_mm256_maddubs_epi16(rest, _mm256_set1_epi32(0x010A0000)), 16);
    const __m256i found = _mm256_and_si256(_mm256_cmpeq_epi32(odd, _mm256_setzero_si256()),
                                           _mm256_and_si256(_mm256_cmpgt_epi32(sizes, _mm256_set1_epi32(4)),
                                                            _mm256_cmpgt_epi32(_mm256_set1_epi32(25), written)));
    sizes = _mm256_sub_epi32(sizes, _mm256_and_si256(found, _mm256_set1_epi32(4)));
    const __m256i signs = _mm256_or_si256(_mm256_slli_epi32(rest, 22), _mm256_set1_epi32(1));
    return _mm256_and_si256(_mm256_sign_epi32(written, signs), found);
}

template <int kHalf>
VECCONV_AVX2 inline __m256d to_doubles(__m256i words) {
    return _mm256_cvtepi32_pd(_mm256_extracti128_si256(words, kHalf));
}

VECCONV_AVX2 inline unsigned top_bits(__m256i words) {
    return _mm256_movemask_ps(_mm256_castsi256_ps(words));
}

// The 16 digits of each of eight tokens, in two halves.
struct EightNumbers {
    __m256i high, low;
};

VECCONV_AVX2 inline EightNumbers join_groups(__m256i a, __m256i b, __m256i c, __m256i d) {
    const __m256i join = _mm256_set1_epi32(1 << 16 | 10000);
    const __m256i ab = _mm256_madd_epi16(_mm256_packus_epi32(a, b), join);
    const __m256i cd = _mm256_madd_epi16(_mm256_packus_epi32(c, d), join);
    return {pick_words<0x88>(ab, cd), pick_words<0xDD>(ab, cd)};
}

template <int kHalf>
VECCONV_AVX2 inline __m256d to_doubles(EightNumbers numbers) {
    return _mm256_fmadd_pd(to_doubles<kHalf>(numbers.high), _mm256_set1_pd(1e8), to_doubles<kHalf>(numbers.low));
}

// What turns each value into its digits times 10^14. It is exact up to 10^22.
template <int kHalf>
VECCONV_AVX2 inline __m256d scales_for(__m256i exponents) {
    const __m256i places = _mm256_sub_epi32(_mm256_setzero_si256(), exponents);
    if (!_mm256_testz_si256(places, _mm256_set1_epi32(~7)))  // a gather is slow
        return _mm256_i32gather_pd(kPowersOfTen - kLowestPower + 14, _mm256_extracti128_si256(places, kHalf), 8);
    const __m256 tens = _mm256_permutevar8x32_ps(_mm256_setr_ps(1, 10, 100, 1e3f, 1e4f, 1e5f, 1e6f, 1e7f), places);
    return times(_mm256_cvtps_pd(_mm256_extractf128_ps(tens, kHalf)), 1e14);
}

// Floats that are most likely the nearest, and how far they are from the tokens, in 10^-14.
struct FourFloats {
    __m128 values, errors, scales;
};

template <Shape kShape, int kHalf>
VECCONV_AVX2 inline FourFloats round_four(EightNumbers first, EightNumbers rest, __m256i exponents, bool any_exponent) {
    const __m256d digits = to_doubles<kHalf>(first), more = to_doubles<kHalf>(rest), finer = _mm256_set1_pd(1e-15);
    const __m256d whole = kShape == kLong ? _mm256_fmadd_pd(more, finer, digits) : digits;
    const __m256d scales = any_exponent ? scales_for<kHalf>(exponents) : _mm256_set1_pd(1e14);
    const __m128 values = _mm256_cvtpd_ps(any_exponent ? _mm256_div_pd(whole, scales) : times(whole, 1e-14));
    __m256d errors = _mm256_fmsub_pd(_mm256_cvtps_pd(values), scales, digits);
    if constexpr (kShape == kLong) errors = _mm256_fnmadd_pd(more, finer, errors);
    return {values, _mm256_cvtpd_ps(errors), _mm256_cvtpd_ps(scales)};
}

// Just under half the way to the float below, or 0 if that is not normal. So near, it is the nearest.
VECCONV_AVX2 inline __m256 half_gaps(__m256 values, __m256 scales) {
    const __m256i below = _mm256_sub_epi32(_mm256_max_epi32(_mm256_castps_si256(values), _mm256_set1_epi32(1)),
                                           _mm256_set1_epi32(1));
    const __m256 binade = _mm256_castsi256_ps(_mm256_and_si256(below, _mm256_set1_epi32(0x7F800000)));
    return _mm256_mul_ps(binade, _mm256_mul_ps(scales, _mm256_set1_ps(0x1p-24f * kSureShare)));
}

// How far a float may be from each token and surely keep its digits, in 10^-14.
template <Shape kShape>
VECCONV_AVX2 inline __m256 allowed_errors(__m256i sizes, __m256i high, __m256i exponents, bool any_exponent) {
    if constexpr (kShape == kShort)  // any float32 below 10 keeps six decimals
        return _mm256_permutevar8x32_ps(_mm256_loadu_ps(&kHalfDigits[8]), _mm256_max_epi32(sizes, _mm256_set1_epi32(8)));
    const __m256 eights = _mm256_setr_ps(1, 1e-8f, 1e-16f, 1e-24f, 0, 0, 0, 0);
    const __m256 half_digit = _mm256_mul_ps(_mm256_permutevar8x32_ps(_mm256_loadu_ps(&kHalfDigits[0]), sizes),
                                            _mm256_permutevar8x32_ps(eights, _mm256_srli_epi32(sizes, 3)));
    const __m256 half_step = _mm256_mul_ps(_mm256_cvtepi32_ps(high), _mm256_set1_ps(kHalfWideStep));
    __m256 slack = _mm256_set1_ps(kSlack);
    if (any_exponent) {
        const __m256i is_inexact = _mm256_cmpgt_epi32(_mm256_abs_epi32(exponents), _mm256_set1_epi32(8));
        slack = _mm256_blendv_ps(slack, _mm256_set1_ps(kInexactSlack), _mm256_castsi256_ps(is_inexact));
    }
    return _mm256_sub_ps(_mm256_max_ps(half_digit, half_step), slack);
}

// Converts the eight tokens at `edges`.
template <Shape kShape>
VECCONV_AVX2 inline Doubts parse_eight_avx2(const char* text, const uint32_t* edges, char point, float* out) {
    __m256i sizes = token_sizes(edges), exponents = _mm256_setzero_si256();
    if constexpr (kShape == kLong) exponents = take_exponents(text, edges, sizes);
    const TokenPair a = read_pair<kShape>(text, edges, 0, sizes, point),
                    b = read_pair<kShape>(text, edges, 1, sizes, point),
                    c = read_pair<kShape>(text, edges, 2, sizes, point),
                    d = read_pair<kShape>(text, edges, 3, sizes, point);
    const EightNumbers digits = join_groups(a.groups, b.groups, c.groups, d.groups);
    const EightNumbers rest = join_groups(a.rest, b.rest, c.rest, d.rest);
    const __m256i negative = _mm256_blend_epi32(_mm256_blend_epi32(a.negative, b.negative, 0x22),
                                                _mm256_blend_epi32(c.negative, d.negative, 0x88), 0xCC);
    // Saturating packs keep what is not zero, and leave a word for each token.
    const __m256i odd = _mm256_packs_epi16(_mm256_packs_epi16(a.odd, b.odd), _mm256_packs_epi16(c.odd, d.odd));
    const __m256i unsigned_sizes = _mm256_add_epi32(sizes, negative), zero = _mm256_setzero_si256();
    const __m256i too_long = _mm256_cmpgt_epi32(unsigned_sizes, _mm256_set1_epi32(kShape == kLong ? 30 : 15));
    const __m256i fits = _mm256_andnot_si256(_mm256_or_si256(too_long, _mm256_cmpeq_epi32(unsigned_sizes, zero)),
                                             _mm256_cmpeq_epi32(odd, zero));
    const bool any_exponent = kShape == kLong && !_mm256_testz_si256(exponents, exponents);
    const FourFloats first = round_four<kShape, 0>(digits, rest, exponents, any_exponent);
    const FourFloats second = round_four<kShape, 1>(digits, rest, exponents, any_exponent);
    const __m256 values = _mm256_set_m128(second.values, first.values);
    _mm256_storeu_ps(out, _mm256_or_ps(values, _mm256_castsi256_ps(_mm256_slli_epi32(negative, 31))));

    const __m256 errors = _mm256_andnot_ps(_mm256_set1_ps(-0.0f), _mm256_set_m128(second.errors, first.errors));
    const __m256 scales = kShape == kLong ? _mm256_set_m128(second.scales, first.scales) : _mm256_set1_ps(1e14f);
    const __m256 is_sure = _mm256_cmp_ps(errors, half_gaps(values, scales), _CMP_LE_OQ);
    const __m256 allowed = allowed_errors<kShape>(unsigned_sizes, digits.high, exponents, any_exponent);
    return {255 ^ top_bits(_mm256_and_si256(fits, _mm256_castps_si256(is_sure))),
            top_bits(_mm256_castps_si256(_mm256_cmp_ps(errors, allowed, _CMP_GT_OQ)))};
}

// The digits of tokens `i`, `i + 1`, `i + 4` and `i + 5`, as in `read_pair` but 8 bytes for each.
// `sizes` has theirs as 64 bits.
VECCONV_AVX2 inline TokenPair read_tiny_four(const char* text, const uint32_t* edges, int i, __m256i sizes,
                                             char point) {
    const __m256i a = load_pair(text, edges, i), b = load_pair(text, edges, i + 1);
    const __m256i firsts = _mm256_unpacklo_epi64(a, b), order = _mm256_set1_epi64x(0x0706050403020001);
    const __m256i negative = _mm256_cmpeq_epi64(_mm256_slli_epi64(firsts, 56), _mm256_set1_epi64x(int64_t{'-'} << 56));
    const __m256i past_sign = _mm256_unpacklo_epi64(_mm256_srli_si256(a, 1), _mm256_srli_si256(b, 1));
    const __m256i places = _mm256_add_epi8(order, both_halves(_mm_set_epi64x(0x0808080808080808, 0)));
    const __m256i tokens = _mm256_shuffle_epi8(_mm256_blendv_epi8(firsts, past_sign, negative), places);
    const __m256i own_sizes = _mm256_shuffle_epi8(sizes, both_halves(_mm_set_epi64x(0x0808080808080808, 0)));
    const __m256i zeros = _mm256_set1_epi64x(0x3030303030303000 | static_cast<unsigned char>(point));
    const __m256i digits = _mm256_and_si256(_mm256_sub_epi8(tokens, zeros),
                                            _mm256_cmpgt_epi8(_mm256_add_epi8(own_sizes, negative), order));
    const __m256i twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    return {_mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100)), negative,
            _mm256_subs_epu8(digits, _mm256_set1_epi64x(0x0909090909090900)), _mm256_setzero_si256()};
}

// As `parse_eight_avx2`, for up to six digits after the point. The digits and 10^6 are then exact
// as floats, so one division rounds rightly. Below 10, float32 keeps any six decimals.
VECCONV_AVX2 inline Doubts parse_tiny_avx2(const char* text, const uint32_t* edges, char point, float* out) {
    const __m256i sizes = token_sizes(edges), zero = _mm256_setzero_si256();
    const TokenPair a = read_tiny_four(text, edges, 0, _mm256_unpacklo_epi32(sizes, zero), point),
                    b = read_tiny_four(text, edges, 2, _mm256_unpackhi_epi32(sizes, zero), point);
    const __m256i digits = _mm256_madd_epi16(_mm256_packus_epi32(a.groups, b.groups), _mm256_set1_epi32(1 << 16 | 10000));
    const __m256i negative = pick_words<0x88>(a.negative, b.negative);
    const __m256 values = _mm256_div_ps(_mm256_cvtepi32_ps(digits), _mm256_set1_ps(1e6f));
    _mm256_storeu_ps(out, _mm256_or_ps(values, _mm256_castsi256_ps(_mm256_slli_epi32(negative, 31))));
    const __m256i unsigned_sizes = _mm256_add_epi32(sizes, negative);
    const __m256i fits = _mm256_andnot_si256(_mm256_cmpgt_epi32(unsigned_sizes, _mm256_set1_epi32(8)),
                                             _mm256_cmpgt_epi32(unsigned_sizes, zero));
    return {255 ^ top_bits(_mm256_and_si256(fits, _mm256_cmpeq_epi32(_mm256_packs_epi16(a.odd, b.odd), zero))), 0};
}

}  // namespace vecconv
