// The stages that every vector path shares. A list of numbers takes two passes, so that no
// conversion waits for the one before it: the first finds the edges of the tokens, and the second
// converts them in groups. A processor supplies the few functions that need its instructions.
//
// Both passes may read kOverread bytes past the end of the list.
#pragma once

#include "number.h"

namespace vecconv {

constexpr size_t kOverread = 64;
constexpr size_t kSpareEdges = 96;  // edges are stored in whole vectors, before they are counted

// Short: no exponent, and at most 13 digits after the point. Long: up to 28 of them, then any e-dd.
enum Shape { kShort, kLong };

// A bit for each of 64 bytes.
struct ByteMasks {
    uint64_t blanks, separators;
};

// Stores start, end, start, end... True if there are `wanted` of them, and rightly separated.
// `Blocks` classifies 64 bytes, and stores the positions of a mask's bits and counts them.
template <class Blocks, bool kSeparated>
bool find_edges_as(const char* text, size_t size, char separator, uint32_t* edges, size_t wanted) {
    uint64_t in_token = 0, after_token = 0, misplaced = 0;
    size_t found = 0;
    for (uint32_t at = 0; at <= size && found <= wanted; at += 64) {
        const ByteMasks masks = Blocks::classify(text + at, separator);
        const uint64_t inside = size - at < 64 ? (uint64_t{1} << (size - at)) - 1 : ~uint64_t{0};
        const uint64_t tokens = ~(kSeparated ? masks.blanks | masks.separators : masks.blanks) & inside;
        const uint64_t changes = tokens ^ (tokens << 1 | in_token);
        in_token = tokens >> 63;
        if constexpr (kSeparated) {
            // Token starts and separators must take turns. If they do, the difference has ones from each
            // start to its separator; if not, no mask rises and falls just there.
            const uint64_t starts = changes & tokens, separators = masks.separators & inside;
            const uint64_t spans = separators - starts - after_token, before = spans << 1 | after_token;
            misplaced |= ((spans & ~before) ^ starts) | ((before & ~spans) ^ separators);
            after_token = spans >> 63;
        }
        found += Blocks::store_positions(changes, at, edges + found);
    }
    return found == wanted && (!kSeparated || (!misplaced && after_token));
}

template <class Blocks>
bool find_edges(const char* text, size_t size, Syntax syntax, uint32_t* edges, size_t wanted) {
    return syntax.separator == ' ' ? find_edges_as<Blocks, false>(text, size, ' ', edges, wanted)
                                   : find_edges_as<Blocks, true>(text, size, syntax.separator, edges, wanted);
}

// The first 19 of `count` digits, after the zeros that lead a fraction.
template <class Digits>
bool scale_usual(const char* p, int before_point, int count, int exponent, bool negative, bool, double& out) {
    if (count <= 15) return scale({Digits::leading(p, before_point, count) / 10, before_point - 15 + exponent}, negative, out);
    uint64_t word;
    std::memcpy(&word, p + 2, 8);
    const int zeros = trailing_zeros((word ^ 0x3030303030303030) | uint64_t{1} << 63) / 8;
    const bool is_fraction = before_point == 1 && *p == '0' && zeros < count - 1;
    const int skipped = is_fraction ? 1 + zeros : 0, kept = count - skipped;
    if (before_point > 16) return false;
    const uint64_t first = Digits::leading(p + skipped, is_fraction ? 0 : before_point, kept);
    std::memcpy(&word, p + skipped + 17, 8);
    word &= 0x0F0F0F >> 8 * (19 - std::clamp(kept, 16, 19));
    const uint64_t digits = 1000 * first + 100 * (word & 15) + 10 * (word >> 8 & 15) + (word >> 16);
    exponent += before_point - skipped - 19;
    double above;
    return nearest_double(digits, exponent, negative, out) &&
           (kept <= 19 || (nearest_double(digits + 1, exponent, negative, above) && above == out));
}

template <class Digits>
bool scale_usual(const char* p, int before_point, int count, int exponent, bool negative, bool exact, float& out) {
    const Decimal first{Digits::leading(p, before_point, count), before_point - 16 + exponent, count > 16};
    if (!scale(first, negative, out)) return false;
    if (count <= 6 || !exact) return true;
    if (count <= 16) return surely_keeps_digits(out, first.digits, first.exponent, kPowersOfFive[16 - count] << (16 - count));
    uint64_t digits = first.digits;
    for (int at = 17; at <= count; ++at) digits = digits * 10 + (p[at] - '0');
    return before_point <= 16 && surely_keeps_digits(out, digits, first.exponent + 16 - count, 1);
}

// One token of the form -ddd.ddde-dd, under 32 bytes; false leaves it to parse_number.
// `Digits` marks which of 32 bytes are no digits, and reads the first 16 digits around a point.
template <class Digits, class T>
bool parse_usual(const char* p, const char* end, Syntax syntax, T& out) {
    const bool negative = *p == '-';
    p += negative;
    if (end - p > 31) return false;
    const int size = static_cast<int>(end - p);
    const uint64_t others = Digits::others(p) | ~uint64_t{0} << size;
    const int before_point = trailing_zeros(others);
    const bool has_point = before_point < size && p[before_point] == syntax.point;
    const int digits_end = has_point ? trailing_zeros(others & (others - 1)) : before_point;
    const int count = digits_end - has_point;
    int exponent = 0;
    if (digits_end != size) {
        const char* const e = p + digits_end;
        if (digits_end + 4 != size || (e[0] | 0x20) != 'e' || ((e[1] - '+') & ~2) ||
            !is_digit(e[2]) || !is_digit(e[3]))
            return false;
        exponent = ((e[2] - '0') * 10 + (e[3] - '0')) * (',' - e[1]);  // ',' lies between + and -
    }
    return count && scale_usual<Digits>(p, before_point, count, exponent, negative, syntax.exact, out);
}

template <class Digits>
bool parse_doubles(const char* text, const uint32_t* edges, Syntax syntax, double* out, size_t count) {
    for (size_t i = 0; i < count; ++i) {
        const char *p = text + edges[2 * i], *end = text + edges[2 * i + 1];
        if (!parse_usual<Digits>(p, end, syntax, out[i]) && !parse_odd_number(p, end, syntax, out[i])) return false;
    }
    return true;
}

// A bit for each token that was not converted, and for each whose digits may not be kept.
struct Doubts {
    unsigned values, digits;
};

using ParseGroup = Doubts (*)(const char* text, const uint32_t* edges, char point, float* out);

// `parse_group` converts kGroup tokens of the shape that nearly every embedding value has: a sign,
// one digit, a point and more digits. Those in doubt are done alone.
template <class Digits, size_t kGroup, ParseGroup parse_group>
bool parse_tokens(const char* text, const uint32_t* edges, Syntax syntax, float* out, size_t count) {
    const auto parse_alone = [=](size_t at, unsigned alone) {
        for (; VECCONV_SELDOM(alone); alone &= alone - 1) {
            const size_t i = at + trailing_zeros(alone);
            const char *p = text + edges[2 * i], *end = text + edges[2 * i + 1];
            if (!parse_usual<Digits>(p, end, syntax, out[i]) && !parse_odd_number(p, end, syntax, out[i]))
                return false;
        }
        return true;
    };
    // Not tested in the loop, where it would make GCC build the group's constants each time round.
    if (count < kGroup) return parse_alone(0, (1u << count) - 1);
    const unsigned checked = syntax.exact ? ~0u : 0;
    for (size_t next = 0; next < count; next += kGroup) {
        const size_t at = std::min(next, count - kGroup);  // the last overlaps
        const Doubts doubts = parse_group(text, edges + 2 * at, syntax.point, out + at);
        if (!parse_alone(at, doubts.values | (doubts.digits & checked))) return false;
    }
    return true;
}

// Whether all are smaller than 2^power, which NaN is not. Looks at bytes, so that the values need
// not be aligned. The compiler widens this loop.
template <class T>
bool all_below_plain(const void* values, size_t count, int power) {
    constexpr uint32_t kExponent = sizeof(T) == 4 ? 0x7F800000 : 0x7FF00000;
    const uint32_t limit = sizeof(T) == 4 ? (127 + power) << 23 : (1023 + power) << 20;
    const char* const top_words = static_cast<const char*>(values) + sizeof(T) - 4;
    uint32_t carries = 0;
    for (size_t i = 0; i < count; ++i) {
        uint32_t word;
        std::memcpy(&word, top_words + i * sizeof(T), 4);
        carries |= (word & kExponent) + (0x80000000 - limit);
    }
    return !(carries >> 31);
}

// What one kind of processor does. Without `find_edges`, lists are parsed in one pass.
struct Processor {
    using ParseTokens = bool (*)(const char*, const uint32_t*, Syntax, float*, size_t);

    const char* name;
    bool (*is_here)();
    bool (*find_edges)(const char*, size_t, Syntax, uint32_t*, size_t);
    ParseTokens parse_tiny, parse_short, parse_long;  // any one reads all; tiny is for six decimals
    bool (*parse_doubles)(const char*, const uint32_t*, Syntax, double*, size_t);
    char* (*print_list)(const float*, size_t, char, char*);
    bool (*all_below)(const void*, size_t, int);
};

}  // namespace vecconv
