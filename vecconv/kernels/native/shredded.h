// A column of JSON's types in flat buffers, and its cells as the text that orjson would print.
#pragma once

#include <algorithm>
#include <stdexcept>

#include "rows.h"

namespace vecconv {

enum CellKind { kNull, kBoolean, kInteger, kDouble, kText, kList, kObject };
constexpr int kDeepest = 64;

// See `Shredded` in ../interface.py.
struct Shredded {
    int kind;
    std::string_view name;
    std::vector<Shredded> children;
    std::string_view valid, ends, data;

    template <class T>
    static T item(std::string_view buffer, size_t index) {
        T value;
        std::memcpy(&value, buffer.data() + index * sizeof(T), sizeof(T));
        return value;
    }

    // The bytes or the items of a row. They are checked on each use, as another thread may write.
    std::pair<uint64_t, uint64_t> range(size_t row, size_t limit) const {
        const uint64_t start = row ? item<uint64_t>(ends, row - 1) : 0, end = item<uint64_t>(ends, row);
        if (start > end || end > limit) throw std::invalid_argument("a cell lies outside its column");
        return {start, end};
    }

    bool is_consistent() const {
        const size_t rows = valid.size();
        const auto has_rows = [&](const Shredded& field) { return field.valid.size() == rows; };
        switch (kind) {
            case kBoolean: return data.size() == rows;
            case kInteger:
            case kDouble: return data.size() == 8 * rows;
            case kText: return ends.size() == 8 * rows;
            case kList: return ends.size() == 8 * rows && children.size() == 1;
            case kObject: return std::all_of(children.begin(), children.end(), has_rows);
            default: return kind == kNull;
        }
    }
};

inline bool needs_escape(unsigned char c) { return (c < ' ') | (c == '"') | (c == '\\'); }

// The compiler widens the test of a block.
inline const char* next_escape(const char* p, const char* end) {
    for (; end - p >= 16; p += 16) {
        unsigned char found = 0;
        for (int i = 0; i < 16; ++i) found |= needs_escape(p[i]);
        if (found) break;
    }
    return std::find_if(p, end, needs_escape);
}

inline void print_string(std::string_view text, std::string& out) {
    constexpr std::string_view kMarks = "\"\\\b\f\n\r\t", kLetters = "\"\\bfnrt", kHex = "0123456789abcdef";
    out.push_back('"');
    for (const char *p = text.data(), *const end = p + text.size(); p < end;) {
        const char* const stop = next_escape(p, end);
        out.append(span(p, stop));
        if (stop == end) break;
        if (const size_t mark = kMarks.find(*stop); mark != kMarks.npos) out.append({'\\', kLetters[mark]});
        else out.append({'\\', 'u', '0', '0', kHex[*stop >> 4 & 15], kHex[*stop & 15]});
        p = stop + 1;
    }
    out.push_back('"');
}

template <class T>
void print_number(T value, std::string& out) {
    char text[kValueRoom + kPrintSlack];
    out.append(span(text, print_value(value, text)));
}

// False for a double that is not finite or has an exponent, which orjson spells in its own way.
inline bool print_cell(const Shredded& column, size_t row, std::string& out) {
    switch (column.valid[row] ? column.kind : int{kNull}) {
        case kBoolean: out.append(column.data[row] ? "true" : "false"); return true;
        case kInteger: print_number(Shredded::item<int64_t>(column.data, row), out); return true;
        case kDouble: {
            const double value = Shredded::item<double>(column.data, row);
            print_number(value, out);
            return value == 0 || (std::abs(value) >= 1e-4 && std::abs(value) < 1e16);
        }
        case kText: {
            const auto [start, end] = column.range(row, column.data.size());
            print_string(column.data.substr(start, end - start), out);
            return true;
        }
        case kList: {
            const auto [start, end] = column.range(row, column.children[0].valid.size());
            out.push_back('[');
            for (size_t item = start; item < end; ++item)
                if (!print_cell(column.children[0], item, out.append(item > start, ','))) return false;
            out.push_back(']');
            return true;
        }
        case kObject:
            out.push_back('{');
            for (const Shredded& field : column.children) {
                print_string(field.name, out.append(&field != column.children.data(), ','));
                if (!print_cell(field, row, out.append(1, ':'))) return false;
            }
            out.push_back('}');
            return true;
        default: out.append("null"); return true;
    }
}

}  // namespace vecconv
