// The second pass in NEON, four tokens at a time. The value is bracketed as in number.h, and
// then held against the token's digits as in digits.h.
#pragma once

#include "token_neon.h"

namespace vecconv {

struct NeonToken {
    uint8x16_t digits;  // together worth value * 10^14
    uint8x16_t odd;     // not zero where a byte does not fit
    uint8x16_t negative;
    uint8x16_t rest;  // of a long token, the digits that follow: worth 10^15 times as much
};

template <Shape kShape, int kToken>
inline NeonToken read_token(const char* text, const uint32_t* edges, uint32x4_t sizes, char point) {
    // The point moves to the front, where it counts as a leading zero.
    const uint8x16_t order = {1, 0, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 64};
    const uint8x16_t zeros = vsetq_lane_u8(point, vdupq_n_u8('0'), 0), nines = vdupq_n_u8(9);
    const char* const p = text + edges[2 * kToken];
    const uint8x16_t bytes = load_bytes(p), size = vdupq_laneq_u8(vreinterpretq_u8_u32(sizes), 4 * kToken);
    const uint8x16_t negative = vceqq_u8(vdupq_laneq_u8(bytes, 0), vdupq_n_u8('-'));
    const uint8x16_t from = vsubq_u8(order, negative);
    const uint8x16_t digits = vandq_u8(vsubq_u8(vqtbl1q_u8(bytes, from), zeros), vcltq_u8(from, size));
    uint8x16_t odd = vqsubq_u8(digits, vsetq_lane_u8(0, nines, 0));
    uint8x16_t rest = vdupq_n_u8(0);
    if constexpr (kShape == kLong) {
        const uint8x16_t next = vsubq_u8(uint8x16_t{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 64}, negative);
        rest = vandq_u8(vsubq_u8(vqtbl1q_u8(load_bytes(p + 15), next), vdupq_n_u8('0')),
                        vcltq_u8(next, vqsubq_u8(size, vdupq_n_u8(15))));
        odd = vorrq_u8(odd, vqsubq_u8(rest, nines));
    }
    return {digits, odd, negative, rest};
}

// The exponent of each token that ends in e+dd or e-dd, which is then taken off its size.
// Those that could make a value subnormal or infinite are left on, as bytes that do not fit.
inline int32x4_t take_exponents(const char* text, const uint32_t* edges, uint32x4_t& sizes) {
    const auto last = [=](int token) {
        uint32_t word;
        std::memcpy(&word, text + std::max(edges[2 * token + 1], 4u) - 4, 4);
        return word;
    };
    const uint32x4_t ends = vorrq_u32(uint32x4_t{last(0), last(1), last(2), last(3)}, vdupq_n_u32(0x20));
    // What is left of each byte: 0 of the e, 0 of + or 2 of -, and the digits' values.
    const auto bytes = [](uint32x4_t words) { return vreinterpretq_u8_u32(words); };
    const uint32x4_t rest = vreinterpretq_u32_u8(vsubq_u8(bytes(ends), bytes(vdupq_n_u32(0x30302B65))));
    const uint32x4_t odd = vreinterpretq_u32_u8(
        vqsubq_u8(bytes(vbicq_u32(rest, vdupq_n_u32(0x200))), bytes(vdupq_n_u32(0x09090000))));
    const uint32x4_t written = vshrq_n_u32(vmulq_n_u32(vandq_u32(rest, vdupq_n_u32(0xFFFF0000)), 10 << 8 | 1), 24);
    const uint32x4_t found = vandq_u32(vandq_u32(vceqzq_u32(odd), vcgtq_u32(sizes, vdupq_n_u32(4))),
                                       vcltq_u32(written, vdupq_n_u32(25)));
    sizes = vsubq_u32(sizes, vandq_u32(found, vdupq_n_u32(4)));
    const int32x4_t size = vreinterpretq_s32_u32(vandq_u32(written, found));
    return vbslq_s32(vtstq_u32(rest, vdupq_n_u32(0x200)), vnegq_s32(size), size);
}

// Four bytes from each of four vectors, the greatest of each four.
inline uint32x4_t word_of_each(uint8x16_t a, uint8x16_t b, uint8x16_t c, uint8x16_t d) {
    return vreinterpretq_u32_u8(vpmaxq_u8(vpmaxq_u8(a, b), vpmaxq_u8(c, d)));
}

struct FourDoubles {
    float64x2_t first, second;
};

inline FourDoubles joined(uint32x4_t high, uint32x4_t low) {
    return {vcvtq_f64_u64(vmlal_n_u32(vmovl_u32(vget_low_u32(low)), vget_low_u32(high), 100'000'000)),
            vcvtq_f64_u64(vmlal_high_n_u32(vmovl_high_u32(low), high, 100'000'000))};
}

inline float32x4_t rounded(FourDoubles digits, FourDoubles powers, double nudge) {
    return vcvt_high_f32_f64(vcvt_f32_f64(vmulq_f64(digits.first, vmulq_n_f64(powers.first, nudge))),
                             vmulq_f64(digits.second, vmulq_n_f64(powers.second, nudge)));
}

// The 16 digits of each of four tokens, in two halves.
inline uint32x4x2_t join_tokens(uint8x16_t a, uint8x16_t b, uint8x16_t c, uint8x16_t d) {
    // Each step halves the number of lanes, and keeps the tokens in order.
    const uint8x16_t ab = join_digits(a, b), cd = join_digits(c, d);
    const uint8x16_t hundreds = vuzp1q_u8(ab, cd), ones = vuzp2q_u8(ab, cd);
    const uint16x8_t fours_ab = vmlal_u8(vmovl_u8(vget_low_u8(ones)), vget_low_u8(hundreds), vdup_n_u8(100));
    const uint16x8_t fours_cd = vmlal_high_u8(vmovl_high_u8(ones), hundreds, vdupq_n_u8(100));
    const uint16x8_t upper = vuzp1q_u16(fours_ab, fours_cd), lower = vuzp2q_u16(fours_ab, fours_cd);
    const uint32x4_t eights_ab = vmlal_n_u16(vmovl_u16(vget_low_u16(lower)), vget_low_u16(upper), 10000);
    const uint32x4_t eights_cd = vmlal_high_n_u16(vmovl_high_u16(lower), upper, 10000);
    return {{vuzp1q_u32(eights_ab, eights_cd), vuzp2q_u32(eights_ab, eights_cd)}};
}

template <Shape kShape>
inline Doubts parse_four_neon(const char* text, const uint32_t* edges, char point, float* out) {
    const uint32x4x2_t spans = vld2q_u32(edges);
    uint32x4_t sizes = vsubq_u32(spans.val[1], spans.val[0]);
    FourDoubles powers{vdupq_n_f64(1e-14), vdupq_n_f64(1e-14)}, inverses{vdupq_n_f64(1e14), vdupq_n_f64(1e14)};
    float32x4_t slack = vdupq_n_f32(kSlack);
    if constexpr (kShape == kLong) {
        const int32x4_t exponents = take_exponents(text, edges, sizes);
        if (vmaxvq_u32(vreinterpretq_u32_s32(exponents))) {
            const auto power = [&](int token) { return power_of_ten(exponents[token] - 14); };
            const auto inverse = [&](int token) { return power_of_ten(14 - exponents[token]); };
            powers = {float64x2_t{power(0), power(1)}, float64x2_t{power(2), power(3)}};
            inverses = {float64x2_t{inverse(0), inverse(1)}, float64x2_t{inverse(2), inverse(3)}};
            slack = vbslq_f32(vcgtq_s32(vabsq_s32(exponents), vdupq_n_s32(8)), vdupq_n_f32(kInexactSlack), slack);
        }
    }
    const NeonToken a = read_token<kShape, 0>(text, edges, sizes, point),
                    b = read_token<kShape, 1>(text, edges, sizes, point),
                    c = read_token<kShape, 2>(text, edges, sizes, point),
                    d = read_token<kShape, 3>(text, edges, sizes, point);
    const uint32x4x2_t halves = join_tokens(a.digits, b.digits, c.digits, d.digits);
    const FourDoubles digits = joined(halves.val[0], halves.val[1]);
    FourDoubles whole = digits, more = digits;
    if constexpr (kShape == kLong) {
        const uint32x4x2_t rest = join_tokens(a.rest, b.rest, c.rest, d.rest);
        more = joined(rest.val[0], rest.val[1]);
        whole = {vfmaq_n_f64(digits.first, more.first, 1e-15), vfmaq_n_f64(digits.second, more.second, 1e-15)};
    }
    const uint32x4_t negative = word_of_each(a.negative, b.negative, c.negative, d.negative);
    const uint32x4_t unsigned_sizes = vaddq_u32(sizes, negative);
    const float32x4_t below = rounded(whole, powers, kJustBelow), above = rounded(whole, powers, kJustAbove);
    vst1q_f32(out, vreinterpretq_f32_u32(vsliq_n_u32(vreinterpretq_u32_f32(below), negative, 31)));

    FourDoubles errors{vfmsq_f64(digits.first, vcvt_f64_f32(vget_low_f32(below)), inverses.first),
                       vfmsq_f64(digits.second, vcvt_high_f64_f32(below), inverses.second)};
    const uint8_t* const table = reinterpret_cast<const uint8_t*>(kHalfDigits.data());
    const uint8x16_t places = vreinterpretq_u8_u32(vmlaq_n_u32(vdupq_n_u32(0x03020100), unsigned_sizes, 0x04040404));
    uint8x16_t half_digit = vqtbl4q_u8(vld1q_u8_x4(table), places);
    if constexpr (kShape == kLong)
        half_digit = vqtbx4q_u8(half_digit, vld1q_u8_x4(table + 64), vsubq_u8(places, vdupq_n_u8(64)));
    float32x4_t allowed = vreinterpretq_f32_u8(half_digit);
    if constexpr (kShape == kLong) {
        errors = {vfmaq_n_f64(errors.first, more.first, 1e-15), vfmaq_n_f64(errors.second, more.second, 1e-15)};
        allowed = vsubq_f32(vmaxq_f32(allowed, vmulq_n_f32(vcvtq_f32_u32(halves.val[0]), kHalfWideStep)), slack);
    }
    const float32x4_t error = vabsq_f32(vcvt_high_f32_f64(vcvt_f32_f64(errors.first), errors.second));

    uint32x4_t too_long = vcgtq_u32(unsigned_sizes, vdupq_n_u32(kShape == kLong ? 30 : 15));
    if constexpr (kShape == kLong)  // so many zeros that the value is subnormal, and may have been flushed
        too_long = vorrq_u32(too_long, vandq_u32(vcltq_f32(below, vdupq_n_f32(FLT_MIN)), vcgtzq_f32(error)));
    const uint32x4_t fits = vandq_u32(vceqzq_u32(word_of_each(a.odd, b.odd, c.odd, d.odd)), vceqq_f32(below, above));
    const uint32x4_t good = vbicq_u32(fits, vorrq_u32(too_long, vceqzq_u32(unsigned_sizes))), bits = {1, 2, 4, 8};
    return {vaddvq_u32(vbicq_u32(bits, good)), vaddvq_u32(vandq_u32(bits, vcgtq_f32(error, allowed)))};
}

}  // namespace vecconv
