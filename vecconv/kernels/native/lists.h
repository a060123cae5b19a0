// Lists of numbers, by the chosen processor's path.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "processors.h"

namespace vecconv {

template <class T>
bool all_ordinary(const T* values, size_t count) {
    return (std::is_same_v<T, float> ? processor->all_below : all_below_plain<T>)(values, count, 53);
}

// Each value is followed by the separator, the last one too.
template <class T>
char* print_list(const T* values, size_t count, char separator, char* out) {
    if constexpr (std::is_same_v<T, float>) return processor->print_list(values, count, separator, out);
    else return print_list_plain(values, count, separator, out);
}

struct DigitsLost {};  // a list is right, but only float64 keeps its digits

// Parses lists of `count` numbers that lie in a buffer ending at `buffer_end`.
template <class T>
class ListParser {
public:
    ListParser(Syntax syntax, size_t count, const char* buffer_end)
        : syntax_(syntax), count_(count), buffer_end_(buffer_end) {}

    bool parse(const char* p, const char* end, T* out) {
        if (path_.find_edges && end - p < INT32_MAX) return parse_in_two_passes(p, end - p, out);
        return parse_list_plain(p, end, syntax_, out, count_) || refuse(p, end);
    }

private:
    VECCONV_OUT_OF_LINE bool refuse(const char* p, const char* end) const {
        if (!syntax_.exact || !std::is_same_v<T, float> || static_cast<size_t>(end - p) < count_) return false;
        std::vector<double> wide(count_);
        if (parse_list_plain(p, end, syntax_, wide.data(), count_)) throw DigitsLost{};
        return false;
    }

    bool parse_in_two_passes(const char* text, size_t size, T* out) {
        if (size < count_) return false;
        if (static_cast<size_t>(buffer_end_ - text) < size + kOverread) {
            padded_.assign(text, size).append(kOverread, ' ');
            text = padded_.data();
        }
        edges_.resize(2 * count_ + kSpareEdges);
        if (!path_.find_edges(text, size, syntax_, edges_.data(), 2 * count_)) return false;
        return convert(text, size, out);
    }

    bool convert(const char* text, size_t, double* out) {
        return path_.parse_doubles(text, edges_.data(), syntax_, out, count_);
    }

    bool convert(const char* text, size_t size, float* out) {
        const bool has_exponent = edges_[1] > 4 && (text[edges_[1] - 4] | 0x20) == 'e';
        if (lists_++ % kListsAlike == 0) are_tiny_ = size <= 11 * count_ && has_tiny_tokens(text);
        const auto usual = are_tiny_ ? path_.parse_tiny : path_.parse_short;
        const auto chosen = size >= 17 * count_ || has_exponent ? path_.parse_long : usual;
        return chosen(text, edges_.data(), syntax_, out, count_) || refuse(text, text + size);
    }

    // Nearly all of them, as each other one takes as long as twenty.
    bool has_tiny_tokens(const char* text) const {
        size_t others = 0;
        for (size_t i = 0; i < 2 * count_; i += 2) others += edges_[i + 1] - edges_[i] > 8u + (text[edges_[i]] == '-');
        return 40 * others <= count_;
    }

    static constexpr size_t kListsAlike = 32;  // the first is taken to speak for the rest
    size_t lists_ = 0;
    bool are_tiny_ = false;
    const Processor& path_ = *processor;
    std::vector<uint32_t> edges_;
    std::string padded_;
    Syntax syntax_;
    size_t count_;
    const char* buffer_end_;
};

}  // namespace vecconv
