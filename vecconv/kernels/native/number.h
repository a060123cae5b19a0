// One decimal token to one correctly rounded number, in plain C++.
//
// A float32 is first bracketed in double arithmetic: if a value just below the token's and one
// just above round to the same float, so does the token. Whatever is left goes to exact.h.
#pragma once

#include <type_traits>

#include "digits.h"

namespace vecconv {

struct Syntax {
    char separator;  // ' ' is any run of blanks; anything else stands exactly once between values
    char point;
    bool exact;  // a float32 must keep the token's digits
};

inline bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }

inline const char* skip_blanks(const char* p, const char* end) {
    while (p < end && is_blank(*p)) ++p;
    return p;
}

constexpr int kLowestPower = -56, kHighestPower = 22;
constexpr double kPowersOfTen[] = {
    1e-56, 1e-55, 1e-54, 1e-53, 1e-52, 1e-51, 1e-50, 1e-49, 1e-48, 1e-47, 1e-46, 1e-45,
    1e-44, 1e-43, 1e-42, 1e-41, 1e-40, 1e-39, 1e-38, 1e-37, 1e-36, 1e-35, 1e-34, 1e-33,
    1e-32, 1e-31, 1e-30, 1e-29, 1e-28, 1e-27, 1e-26, 1e-25, 1e-24, 1e-23, 1e-22, 1e-21,
    1e-20, 1e-19, 1e-18, 1e-17, 1e-16, 1e-15, 1e-14, 1e-13, 1e-12, 1e-11, 1e-10, 1e-9,
    1e-8,  1e-7,  1e-6,  1e-5,  1e-4,  1e-3,  1e-2,  1e-1,  1e0,   1e1,   1e2,   1e3,
    1e4,   1e5,   1e6,   1e7,   1e8,   1e9,   1e10,  1e11,  1e12,  1e13,  1e14,  1e15,
    1e16,  1e17,  1e18,  1e19,  1e20,  1e21,  1e22,  1e23,  1e24,  1e25,  1e26,  1e27,
    1e28,  1e29,  1e30,  1e31,  1e32,  1e33,  1e34,  1e35,  1e36,  1e37,  1e38};

constexpr double power_of_ten(int64_t exponent) { return kPowersOfTen[exponent - kLowestPower]; }

// Wider than the five double roundings on the way, which are 2^-53 each at most.
constexpr double kJustBelow = 1 - 0x1p-50, kJustAbove = 1 + 0x1p-50;

// False if it cannot be sure.
inline bool scale(Decimal first, bool negative, float& out) {
    const auto [digits, exponent, cut] = first;
    if (exponent < kLowestPower || exponent > kHighestPower) return false;
    const double power = power_of_ten(exponent);
    const float low = static_cast<float>(static_cast<double>(digits) * power * kJustBelow);
    const float high = static_cast<float>(static_cast<double>(digits + cut) * power * kJustAbove);
    if (low != high || high > FLT_MAX) return false;
    // Another library may have told the processor to flush subnormal results to zero.
    if (low < FLT_MIN && (digits || cut)) return false;
    uint32_t bits;
    std::memcpy(&bits, &low, 4);
    bits |= static_cast<uint32_t>(negative) << 31;
    std::memcpy(&out, &bits, 4);
    return true;
}

// One operation on two exact doubles rounds correctly.
inline bool scale(Decimal first, bool negative, double& out) {
    const auto [digits, exponent, cut] = first;
    if (cut || digits >> 53 || exponent < -22 || exponent > 22) return false;
    const double exact = static_cast<double>(digits);
    out = exponent < 0 ? exact / power_of_ten(-exponent) : exact * power_of_ten(exponent);
    if (negative) out = -out;
    return true;
}

template <class T>
VECCONV_OUT_OF_LINE bool parse_hard(std::string_view token, bool is_decimal, Decimal first, bool negative, T& out) {
    uint64_t bits = is_decimal ? exact_magnitude<T>(token, first) : special_magnitude<T>(token);
    if (bits == (is_decimal ? Binary<T>::kInfinity : 0)) return false;
    bits |= negative ? Binary<T>::kSign : 0;
    std::memcpy(&out, &bits, sizeof(T));
    return true;
}

// True if all of [p, end), which is not empty, is one number that T can hold.
template <class T>
bool parse_number(const char* p, const char* end, Syntax syntax, T& out) {
    const bool negative = *p == '-';
    p += negative || *p == '+';
    const char* const first = p;
    constexpr int64_t kFull = 100'000'000'000'000'000;
    int64_t digits = 0, exponent = 0;
    bool cut = false;
    uint64_t all_digits = 0;  // once some are cut; they wrap around
    int64_t cut_decimals = 0;
    for (; p < end && is_digit(*p); ++p) {
        if (digits < kFull) digits = digits * 10 + (*p - '0');
        else cut = true, ++exponent;
    }
    bool has_digits = p > first;
    const bool is_cut_early = cut;
    if (p < end && *p == syntax.point) {
        for (++p; p < end && is_digit(*p); ++p) {
            has_digits = true;
            if (digits < kFull) digits = digits * 10 + (*p - '0'), --exponent;
            else all_digits = (cut ? all_digits : digits) * 10 + (*p - '0'), cut = true, ++cut_decimals;
        }
    }
    if (end - p >= 2 && (*p | 0x20) == 'e') {
        const bool down = *++p == '-';
        p += down || *p == '+';
        has_digits &= p < end;
        int64_t written = 0;
        for (; p < end && is_digit(*p); ++p) written = std::min(written * 10 + (*p - '0'), kFull);
        exponent += down ? -written : written;
    }
    const bool is_decimal = has_digits && p == end;
    const std::string_view token(first, end - first);
    if (is_decimal && scale({digits, exponent, cut}, negative, out)) {
        if constexpr (std::is_same_v<T, float>) {
            if (!syntax.exact || digits < 1'000'000) return true;  // it keeps any six digits
            if (!is_cut_early && surely_keeps_digits(out, cut ? all_digits : digits, exponent - cut_decimals, 1))
                return true;
        }
    } else if (!parse_hard(token, is_decimal, {digits, exponent, cut}, negative, out)) {
        return false;
    }
    if constexpr (std::is_same_v<T, float>)
        return !syntax.exact || !is_decimal || keeps_digits(out, token, {digits, exponent, cut});
    else return true;
}

// The same, kept out of the loops that seldom need it.
template <class T>
VECCONV_OUT_OF_LINE bool parse_odd_number(const char* p, const char* end, Syntax syntax, T& out) {
    return parse_number(p, end, syntax, out);
}

// True if [p, end) is exactly `count` numbers.
template <class T>
bool parse_list_plain(const char* p, const char* end, Syntax syntax, T* out, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        p = skip_blanks(p, end);
        if (i && syntax.separator != ' ') {
            if (p == end || *p != syntax.separator) return false;
            p = skip_blanks(p + 1, end);
        }
        const char* const token = p;
        while (p < end && !is_blank(*p) && *p != syntax.separator) ++p;
        if (p == token || !parse_number(token, p, syntax, out[i])) return false;
    }
    return skip_blanks(p, end) == end;
}

}  // namespace vecconv
