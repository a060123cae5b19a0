// Lists of numbers, by the best path that this processor has.
#pragma once

#include <type_traits>
#include <vector>

#include "cpu.h"
#include "number.h"
#ifdef VECCONV_X86
#include "parse_avx2.h"
#include "parse_avx512.h"
#endif

namespace vecconv {

// Looks at bytes, so that the values need not be aligned.
template <class T>
bool all_finite_plain(const void* values, size_t count) {
    constexpr uint32_t kExponent = sizeof(T) == 4 ? 0x7F800000 : 0x7FF00000;
    const char* const top_words = static_cast<const char*>(values) + sizeof(T) - 4;
    uint32_t carries = 0;
    for (size_t i = 0; i < count; ++i) {
        uint32_t word;
        std::memcpy(&word, top_words + i * sizeof(T), 4);
        carries |= (word & kExponent) + (kExponent & (0 - kExponent));
    }
    return !(carries >> 31);
}

#ifdef VECCONV_X86
// The same loop, which the compiler may now widen.
template <class T>
[[gnu::flatten]] VECCONV_AVX2 bool all_finite_avx2(const void* values, size_t count) {
    return all_finite_plain<T>(values, count);
}
#endif

template <class T>
bool all_finite(const void* values, size_t count) {
#ifdef VECCONV_X86
    if (level != kPlain) return all_finite_avx2<T>(values, count);
#endif
    return all_finite_plain<T>(values, count);
}

// Parses lists of `count` numbers that lie in a buffer ending at `buffer_end`.
template <class T>
class ListParser {
public:
    ListParser(Syntax syntax, size_t count, const char* buffer_end)
        : syntax_(syntax), count_(count), buffer_end_(buffer_end) {}

    bool parse(const char* p, const char* end, T* out) {
#ifdef VECCONV_X86
        if constexpr (std::is_same_v<T, float>)
            if (level != kPlain && end - p < INT32_MAX) return parse_wide(p, end - p, out);
#endif
        return parse_list_plain(p, end, syntax_, out, count_);
    }

private:
#ifdef VECCONV_X86
    bool parse_wide(const char* text, size_t size, float* out) {
        if (size < count_) return false;
        if (static_cast<size_t>(buffer_end_ - text) < size + kOverread) {
            padded_.assign(text, size).append(kOverread, ' ');
            text = padded_.data();
        }
        edges_.resize(2 * count_ + kSpareEdges);
        const auto find_edges = level == kAvx512 ? find_edges_avx512 : find_edges_avx2;
        if (!find_edges(text, size, syntax_, edges_.data(), 2 * count_)) return false;
        const bool has_exponent = edges_[1] > 4 && (text[edges_[1] - 4] | 0x20) == 'e';
        const auto convert = size >= 17 * count_ || has_exponent ? parse_tokens_avx2<kLong>
                             : level == kAvx512                  ? parse_tokens_avx512
                                                                 : parse_tokens_avx2<kShort>;
        return convert(text, edges_.data(), syntax_.point, out, count_);
    }

    std::vector<uint32_t> edges_;
    std::string padded_;
#endif
    Syntax syntax_;
    size_t count_;
    const char* buffer_end_;
};

}  // namespace vecconv
