// The search of print.h, four values at a time. Each is laid out as d.dddddddddddd and stored
// whole; the next one overwrites its trailing zeros.
#pragma once

#include <arm_neon.h>

#include "../print.h"

namespace vecconv {

// The shortest forms of two values, times 10^12, as their digits before and after the last eight.
struct ShortestPair {
    uint64x2_t high, low;
};

inline ShortestPair shortest_pair(float64x2_t size, float64x2_t to_twelve_places) {
    const float64x2_t up = vdivq_f64(vdupq_n_f64(1e12), to_twelve_places), scaled = vmulq_f64(size, up);
    const uint64x2_t exponent = vandq_u64(vreinterpretq_u64_f64(size), vdupq_n_u64(Binary<double>::kInfinity));
    const float64x2_t half_gap = vmulq_f64(vmulq_n_f64(vreinterpretq_f64_u64(exponent), 0x1p-24), up);
    const float64x2_t round = vmulq_n_f64(vrndnq_f64(vmulq_n_f64(scaled, 0.1)), 10);
    const uint64x2_t close = vcltq_f64(vabdq_f64(round, scaled), half_gap);
    const float64x2_t n = vmulq_f64(vbslq_f64(close, round, vrndnq_f64(scaled)), to_twelve_places);
    // The half keeps an exact multiple of 10^8 from being rounded to just below itself.
    const float64x2_t high = vrndq_f64(vmulq_n_f64(vaddq_f64(n, vdupq_n_f64(0.5)), 1e-8));
    return {vcvtq_u64_f64(high), vcvtq_u64_f64(vfmsq_f64(n, high, vdupq_n_f64(1e8)))};
}

// Four groups of four digits for each of the two values.
inline int16x8_t groups_of_four(ShortestPair pair) {
    const int32x4_t eights = vreinterpretq_s32_u64(vsliq_n_u64(pair.high, pair.low, 32));
    const int32x4_t upper = vshrq_n_s32(vqdmulhq_n_s32(eights, 109951163), 9);  // / 10000
    return vreinterpretq_s16_s32(vsliq_n_s32(upper, vmlsq_n_s32(eights, upper, 10000), 16));
}

// `twos` has eight groups of two digits; of the 16, the first three are zero.
inline char* store_value(int16x8_t twos, float value, char separator, char* out) {
    const int16x8_t tens = vqdmulhq_n_s16(twos, 3277);
    // The tens in the low byte, and the ones in the high.
    const uint8x16_t in_order = vreinterpretq_u8_s16(vmlsq_n_s16(vshlq_n_s16(twos, 8), tens, 10 * 256 - 1));
    const uint8x16_t digits = vqtbl1q_u8(in_order, uint8x16_t{3, 0, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0, 0});
    // Four bits for each digit that is not zero, and for the first three bytes.
    const uint8x8_t nibbles = vshrn_n_u16(vreinterpretq_u16_u8(vtstq_u8(digits, digits)), 4);
    const uint64_t kept = vget_lane_u64(vreinterpret_u64_u8(nibbles), 0) | 0xFFF;
    *out = '-';
    out += Binary<float>::bits_of(value) >> 31;
    vst1q_u8(reinterpret_cast<uint8_t*>(out), vorrq_u8(digits, vsetq_lane_u8('.', vdupq_n_u8('0'), 1)));
    out += 16 - leading_zeros(kept) / 4;
    *out = separator;
    return out + 1;
}

inline char* print_pair(ShortestPair pair, const float* values, char separator, char* out) {
    const int16x8_t fours = groups_of_four(pair);
    const int16x8_t hundreds = vshrq_n_s16(vqdmulhq_n_s16(fours, 5243), 4);
    const int16x8_t rest = vmlsq_n_s16(fours, hundreds, 100);
    out = store_value(vzip1q_s16(hundreds, rest), values[0], separator, out);
    return store_value(vzip2q_s16(hundreds, rest), values[1], separator, out);
}

VECCONV_FLATTEN inline char* print_list_neon(const float* values, size_t count, char separator, char* out) {
    const auto part = [](int i) { return vreinterpretq_u8_f32(vld1q_f32(kUsual.narrow + 4 * i)); };
    const uint8x16x4_t table = {{part(0), part(1), part(2), part(3)}};
    for (; count >= 4; count -= 4, values += 4) {
        const float32x4_t size = vabsq_f32(vld1q_f32(values));
        const uint32x4_t bits = vreinterpretq_u32_f32(size);
        const uint32x4_t i =
            vandq_u32(vtstq_u32(bits, bits), vsubq_u32(vshrq_n_u32(bits, 23), vdupq_n_u32(kFirstUsualExponent)));
        if (VECCONV_SELDOM(vmaxvq_u32(i) >= kUsualExponents)) {
            out = print_odd_list(values, 4, separator, out);
            continue;
        }
        const uint8x16_t places = vreinterpretq_u8_u32(vmlaq_n_u32(vdupq_n_u32(0x03020100), i, 0x04040404));
        const float32x4_t factors = vreinterpretq_f32_u8(vqtbl4q_u8(table, places));
        const ShortestPair first = shortest_pair(vcvt_f64_f32(vget_low_f32(size)), vcvt_f64_f32(vget_low_f32(factors)));
        const ShortestPair second = shortest_pair(vcvt_high_f64_f32(size), vcvt_high_f64_f32(factors));
        out = print_pair(first, values, separator, out);
        out = print_pair(second, values + 2, separator, out);
    }
    return print_odd_list(values, count, separator, out);
}

}  // namespace vecconv
