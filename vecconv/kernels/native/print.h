// Numbers to the shortest text that reads back to the same bits, laid out as Python's repr does.
//
// For a float32 in [2^-13, 8) the search is exact in double arithmetic. Scale it by the power of
// ten that makes the gap to its neighbours 1 to 10 wide. If the nearest multiple of ten is within
// half a gap, that is the shortest form; if not, the nearest integer is. shortest.h does the rest.
#pragma once

#include <charconv>
#include <cmath>

#include "number.h"
#include "shortest.h"

namespace vecconv {

// Room for any one value, its separator, and the stores that run past them.
constexpr size_t kValueRoom = 26, kPrintSlack = 64;

template <class T>
VECCONV_OUT_OF_LINE char* print_any(T value, char* out) {
    using B = Binary<T>;
    // From 2^24 on, the shortest form is another integer, which only float64 would read back.
    if constexpr (std::is_same_v<T, float>)
        if (std::abs(value) >= 0x1p24f) return print_any<double>(value, out);
    const uint64_t bits = B::bits_of(value), magnitude = bits & ~B::kSign;
    if (bits & B::kSign) *out++ = '-';
    if (!magnitude || magnitude >= B::kInfinity)
        return std::copy_n(!magnitude ? "0.0" : magnitude > B::kInfinity ? "nan" : "inf", 3, out);
    const Decimal shortest = shortest_decimal<T>(magnitude);
    char text[20];
    int count = static_cast<int>(std::to_chars(text, text + 20, shortest.digits).ptr - text);
    const int exponent = static_cast<int>(shortest.exponent) + count - 1;  // of the first digit
    while (text[count - 1] == '0') --count;
    if (exponent < -4 || exponent >= 16) {
        *out++ = text[0];
        if (count > 1) *out++ = '.', out = std::copy(text + 1, text + count, out);
        out = std::copy_n(exponent < 0 ? "e-0" : "e+0", std::abs(exponent) < 10 ? 3 : 2, out);
        return std::to_chars(out, out + 3, std::abs(exponent)).ptr;
    }
    if (exponent < 0) return std::copy_n(text, count, std::copy_n("0.000", 1 - exponent, out));
    const int whole = exponent + 1;
    out = std::copy_n(text, std::min(whole, count), out);
    if (count <= whole) return std::copy_n(".0", 2, std::fill_n(out, whole - count, '0'));
    *out = '.';
    return std::copy(text + whole, text + count, out + 1);
}

constexpr uint32_t kFirstUsualExponent = 127 - 13, kUsualExponents = 16;

struct UsualScales {
    double up[kUsualExponents] = {}, half_gap[kUsualExponents] = {};
    double to_twelve_places[kUsualExponents] = {};
    float narrow[kUsualExponents] = {};  // the same, which a float holds exactly

    constexpr UsualScales() {
        double gap = 0x1p-36;
        for (uint32_t i = 0; i < kUsualExponents; ++i, gap *= 2) {
            int places = 0;
            while (gap * power_of_ten(places) < 1) ++places;
            up[i] = power_of_ten(places);
            half_gap[i] = gap * up[i] / 2;
            to_twelve_places[i] = power_of_ten(12 - places);
            narrow[i] = static_cast<float>(to_twelve_places[i]);
        }
    }
};
constexpr UsualScales kUsual;

inline double nearest_integer(double x) { return x + 0x1p52 - 0x1p52; }

// A byte for each of eight digits, the first in the lowest.
inline uint64_t eight_digits(uint64_t n) {
    const uint64_t fours = n / 10000 | n % 10000 << 32;
    const uint64_t hundreds = fours * 5243 >> 19 & 0x0000007F0000007F;
    const uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    const uint64_t tens = twos * 103 >> 10 & 0x000F000F000F000F;
    return tens | (twos - tens * 10) << 8;
}

// How many of those digits are left without the trailing zeros.
inline size_t significant(uint64_t digits) {
    uint64_t kept = (digits + 0x7F7F7F7F7F7F7F7F) >> 7 & 0x0101010101010101;
    kept |= kept >> 8;
    kept |= kept >> 16;
    kept |= kept >> 32;
    return kept * 0x0101010101010101 >> 56;
}

inline char* print_value(float value, char* out) {
    uint32_t bits;
    std::memcpy(&bits, &value, 4);
    const uint32_t i = bits << 1 ? (bits >> 23 & 0xFF) - kFirstUsualExponent : 0;
    if (i >= kUsualExponents) return print_any(value, out);
    const double scaled = std::abs(static_cast<double>(value)) * kUsual.up[i];
    const double choices[] = {nearest_integer(scaled), nearest_integer(scaled * 0.1) * 10};
    const double shortest = choices[std::abs(choices[1] - scaled) < kUsual.half_gap[i]];
    const uint64_t n = static_cast<int64_t>(shortest * kUsual.to_twelve_places[i]);
    const uint64_t high = eight_digits(n / 100'000'000), low = eight_digits(n % 100'000'000);
    constexpr uint64_t kZeros = 0x3030303030303030;
    const uint64_t head = (high >> 24 & 0xFF) | high >> 32 << 16 | 0x303030302E30;  // d.dddd
    const uint64_t tail = low | kZeros;
    *out = '-';
    out += bits >> 31;
    std::memcpy(out, &head, 8);
    std::memcpy(out + 6, &tail, 8);
    return out + (low ? 6 + significant(low) : 2 + significant(high >> 32 | 1));
}

inline char* print_value(double value, char* out) { return print_any(value, out); }
inline char* print_value(int64_t value, char* out) { return std::to_chars(out, out + 20, value).ptr; }

// Each value is followed by the separator, the last one too.
template <class T>
char* print_list_plain(const T* values, size_t count, char separator, char* out) {
    for (size_t i = 0; i < count; ++i) {
        out = print_value(values[i], out);
        *out++ = separator;
    }
    return out;
}

// The same, kept out of the loops that seldom need it.
VECCONV_OUT_OF_LINE inline char* print_odd_list(const float* values, size_t count, char separator, char* out) {
    return print_list_plain(values, count, separator, out);
}

}  // namespace vecconv
