// Loops over rows of float32, which the compiler widens. For that, magnitudes are compared by their
// bits, where NaN is the largest. Those that round return the largest error.
#pragma once

#include "rows.h"

namespace vecconv {

template <class To, class From>
To same_bits(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
}

inline int32_t magnitude(float value) { return same_bits<int32_t>(value) & INT32_MAX; }

inline double to_halves(const float* values, size_t count, double, uint16_t* out) {
    constexpr int32_t kLeastNormal = 0x38800000, kOverflow = 0x477FF000, kExponent = 0x7F800000;
    int32_t error = 0, largest = 0;
    for (size_t i = 0; i < count; ++i) {
        // The last place of `shift` is that of the float16, so adding it rounds.
        const int32_t size = magnitude(values[i]), above = (size & kExponent) - kLeastNormal;
        const uint32_t power = above & ~(above >> 31), shift = power + kLeastNormal + (13 << 23);
        const float sum = same_bits<float>(size) + same_bits<float>(shift);
        const uint32_t sign = same_bits<uint32_t>(values[i]) >> 16 & 0x8000;
        out[i] = uint16_t(sign + (power >> 13) + (same_bits<uint32_t>(sum) - shift));
        error = std::max(error, magnitude(sum - same_bits<float>(shift) - same_bits<float>(size)));
        largest = std::max(largest, size);
    }
    return largest < kOverflow ? same_bits<float>(error) : INFINITY;
}

inline double to_quotients(const float* values, size_t count, double length, float* out) {
    int64_t error = 0;
    const double divisor = length == 0 ? 1 : length;
    for (size_t i = 0; i < count; ++i) {
        const double exact = values[i] / divisor;
        const float rounded = out[i] = float(exact);
        error = std::max(error, same_bits<int64_t>(rounded - exact) & INT64_MAX);
    }
    return same_bits<double>(error);
}

inline double to_steps(const float* values, size_t count, double wide_scale, int8_t* out) {
    constexpr float kShift = 0x1.8p23f;  // adding it rounds to an integer
    const float scale = float(wide_scale), divisor = scale == 0 ? 1 : scale;
    int32_t error = 0;
    for (size_t i = 0; i < count; ++i) {
        const float value = values[i], sum = value / divisor + kShift;
        const int32_t middle = same_bits<int32_t>(kShift);
        const int32_t steps = std::clamp(same_bits<int32_t>(sum), middle - 127, middle + 127) - middle;
        out[i] = int8_t(steps);
        error = std::max(error, magnitude(float(steps) * scale - value));
    }
    return same_bits<float>(error);
}

// A row's product with the query and with itself, in one pass.
inline void multiply_row(const float* row, const float* query, size_t count, float* out) {
    constexpr size_t kLanes = 32;
    float products[kLanes] = {}, squares[kLanes] = {};
    size_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
        prefetch(row + i, 8192), prefetch(row + i, 8192 + 64);
        for (size_t lane = 0; lane < kLanes; ++lane) {
            products[lane] += row[i + lane] * query[i + lane];
            squares[lane] += row[i + lane] * row[i + lane];
        }
    }
    float first = 0, second = 0;
    for (size_t lane = 0; lane < 8; ++lane) {
        first += (products[lane] + products[lane + 8]) + (products[lane + 16] + products[lane + 24]);
        second += (squares[lane] + squares[lane + 8]) + (squares[lane + 16] + squares[lane + 24]);
    }
    for (; i < count; ++i) first += row[i] * query[i], second += row[i] * row[i];
    out[0] = first, out[1] = second;
}

#ifdef VECCONV_X86
template <class Loop>
VECCONV_FLATTEN VECCONV_AVX2 auto in_avx2(Loop loop) {
    return loop();
}
#ifdef VECCONV_GNU
template <class Loop>
VECCONV_FLATTEN VECCONV_AVX512 auto in_avx512(Loop loop) {
    return loop();
}
#endif
#endif

template <class Loop>
auto widened(Loop loop) {
#ifdef VECCONV_X86
#ifdef VECCONV_GNU
    if (processor == &kAvx512) return in_avx512(loop);
#endif
    if (processor != &kPlain) return in_avx2(loop);
#endif
    return loop();
}

template <auto kRound, class T>
double round_rows(Block<float> rows, const double* divisors, T* out) {
    return widened([=] {
        int64_t error = 0;
        for (size_t row = 0, at = 0; row < rows.rows; ++row, at += rows.dim) {
            const double own = kRound(rows.values + at, rows.dim, divisors[row], out + at);
            error = std::max(error, same_bits<int64_t>(own));
        }
        return same_bits<double>(error);
    });
}

}  // namespace vecconv
