// JSON objects with a list of numbers among their fields. The list is converted here, and the rest
// goes to a JSON parser, which also finds any fault in it: this walk only counts brackets.
#pragma once

#include "rows.h"

namespace vecconv {

using Names = std::vector<std::string_view>;

constexpr std::string_view kOnlyItem = "\xff";  // in a path; no name is spelled so

// As closing_quote, for strings that may be long.
inline const char* string_end(const char* p, const char* end) {
    for (const char* quote; (quote = find(p, end, '"')); p = quote + 1) {
        const char* escapes = quote;
        while (escapes > p && escapes[-1] == '\\') --escapes;
        if ((quote - escapes) % 2 == 0) return quote;
    }
    return nullptr;
}

inline bool starts_number(const char* p, const char* end) {
    p = skip_blanks(p, end);
    return p < end && (is_digit(*p) || std::string_view("-+.NI").find(*p) != std::string_view::npos);
}

// The object whose content starts at `p`, and the list at `path` in it. A name on the way that
// repeats is unusual, and so is one with an escape, which may be the same name spelled otherwise.
inline Row object_with_list(const char* p, const char* end, const Names& path, bool packed) {
    Row row;
    size_t depth = 0, entered = 0;  // open brackets, and how many of the first are on the path
    while (p < end) {
        const char c = *p++;
        if (c == '{' || c == '[') {
            const bool is_item = depth++ == entered && path[entered] == kOnlyItem;
            if (is_item && (row.values || c == '[')) return {};
            entered += is_item;
        } else if (c == '}' || c == ']') {
            if (depth == entered && !row.values) return {};
            if (!depth) return row.next = p, row;
            entered -= depth-- == entered;
        } else if (c == '"') {
            const char *const name = p, *const quote = string_end(p, end);
            if (!quote || find(name, quote, '\n')) return {};
            p = quote + 1;
            const char* const value = depth == entered ? expect(p, end, ':') : nullptr;
            if (!value) continue;
            if (find(name, quote, '\\')) return {};
            if (span(name, quote) != path[entered]) continue;
            const bool is_last = entered + 1 == path.size();
            const char opening = is_last ? (packed ? '"' : '[') : path[entered + 1] == kOnlyItem ? '[' : '{';
            if (row.values || !(p = expect(value, end, opening))) return {};
            if (!is_last) {
                ++depth, ++entered;
                continue;
            }
            row.values = p;
            if (!(packed || starts_number(p, end)) || !(row.values_end = find(p, end, packed ? '"' : ']'))) return {};
            p = row.values_end + 1;
        }
    }
    return {};
}

// For each place in a group of four, what a byte adds to the group's three bytes; negative if it is no digit.
constexpr auto kBase64 = [] {
    constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    std::array<int32_t, 4 * 256> table{};
    for (int32_t& entry : table) entry = -1;
    for (int32_t i = 0; i < 4 * 64; ++i) {
        const int32_t bits = i % 64 << (18 - i / 64 * 6);
        table[i / 64 * 256 + digits[i % 64]] = bits >> 16 | (bits & 0xFF00) | (bits & 0xFF) << 16;
    }
    return table;
}();

// True if the text is padded base64 of exactly `size` bytes, of which there is at least one.
inline bool decode_base64(std::string_view text, char* out, size_t size) {
    if (text.size() != (size + 2) / 3 * 4) return false;
    int32_t all = 0;
    const auto decode = [&](const char* group, size_t stored) {
        int32_t bytes = 0;
        for (int i = 0; i < 4; ++i) bytes |= kBase64[256 * i + static_cast<unsigned char>(group[i])];
        std::memcpy(out, &bytes, stored);
        all |= bytes, out += std::min<size_t>(stored, 3);
    };
    const char *p = text.data(), *const last = p + text.size() - 4;
    for (; p < last; p += 4) decode(p, 4);
    char group[] = {p[0], p[1], p[2], p[3]};
    const size_t rest = (size - 1) % 3 + 1;
    for (size_t i = rest + 1; i < 4; ++i) group[i] = group[i] == '=' ? 'A' : '=';
    decode(group, rest);
    return all >= 0;
}

template <class T>
Run read_objects(std::string_view data, Block<T> block, const Names& path, bool by_lines, bool exact, bool packed) {
    const char* const data_end = data.data() + data.size();
    ListParser<T> parser({',', '.', exact}, block.dim, data_end);
    Run run;
    for (; run.rows < block.rows; ++run.rows) {
        const char* p = data.data() + run.used;
        const char* const end = by_lines ? find(p, data_end, '\n') : data_end;
        if (!end) break;
        if (const char* const past_comma = by_lines ? nullptr : expect(p, end, ',')) p = past_comma;
        if (!(p = expect(p, end, '{'))) break;
        const Row row = object_with_list(p, end, path, packed);
        if (!row.next || (by_lines && skip_blanks(row.next, end) != end)) break;
        T* const out = block.values + run.rows * block.dim;
        if (packed ? !decode_base64(span(row.values, row.values_end), reinterpret_cast<char*>(out), block.dim * sizeof(T))
                   : !parser.parse(row.values, row.values_end, out))
            break;
        run.ordinary &= all_ordinary<T>(out, block.dim);
        const size_t before = run.keys.size();
        run.keys.append(span(p - 1, row.values)).append(span(row.values_end, row.next));
        if (!by_lines) std::replace(run.keys.begin() + before, run.keys.end(), '\n', ' ');
        run.keys.append(",\n");
        run.used = (by_lines ? end + 1 : row.next) - data.data();
    }
    return run;
}

// Just past the object whose content starts at `p`, by its braces; null if it does not end.
inline const char* object_end(const char* p, const char* end) {
    const char* close = p - 1;
    for (std::ptrdiff_t depth = 1; p < end;) {
        const char c = *p++;
        if (c == '"') {
            if (!(p = string_end(p, end))) return nullptr;
            ++p;
        } else if (c == '[') {
            if (close < p && !(close = find(p, end, ']'))) close = end;
            const char* const quote = find(p, close, '"');
            if (quote) depth += std::count(p, quote, '{') - std::count(p, quote, '}');
            p = quote ? quote : close;
        } else if ((c == '{' || c == '}') && (depth += c == '{' ? 1 : -1) <= 0) {
            return p;
        }
    }
    return nullptr;
}

// Start, end, start, end...
inline std::vector<size_t> find_objects(std::string_view data, size_t at, size_t most) {
    std::vector<size_t> places;
    const char *p = data.data() + std::min(at, data.size()), *const end = data.data() + data.size();
    while (places.size() / 2 != most) {
        const char *const comma = expect(p, end, ','), *const content = expect(comma ? comma : p, end, '{');
        if (!content || !(p = object_end(content, end))) break;
        places.insert(places.end(), {size_t(content - 1 - data.data()), size_t(p - data.data())});
    }
    return places;
}

// It leaves `depth` and `in_string` as they are after the text.
inline std::vector<size_t> find_entry_ends(std::string_view text, std::ptrdiff_t& depth, bool& in_string) {
    constexpr size_t kBlock = 32;
    std::vector<size_t> ends;
    for (size_t at = 0; at < text.size();) {
        const size_t stop = std::min(at + kBlock, text.size());
        // Most blocks lie within a list of numbers. The compiler widens this loop.
        unsigned char has_mark = stop - at < kBlock || (depth == 1 && !in_string);
        const char* const block = text.data() + at;
        if (!has_mark)
            for (size_t i = 0; i < kBlock; ++i) {
                const char brace = block[i] | 0x20;
                has_mark |= (brace == '{') | (brace == '}') | (block[i] == '"');
            }
        for (; has_mark && at < stop; ++at) {
            const char c = text[at], brace = c | 0x20;
            in_string ^= c == '"';
            if (in_string) continue;
            depth += (brace == '{') - (brace == '}');
            if (depth <= 0 || (depth == 1 && c == ',')) ends.push_back(at);
            if (depth <= 0) return ends;
        }
        at = stop;
    }
    return ends;
}

// Such a number covers one of every 19 places, so only those are looked at.
inline bool has_long_number(std::string_view text) {
    constexpr size_t kLong = 19;
    const auto is_part = [&](size_t at) { return is_digit(text[at]) || text[at] == '.'; };
    for (size_t at = kLong - 1; at < text.size(); at += kLong) {
        if (!is_part(at)) continue;
        size_t first = at, last = at + 1;
        while (first && is_part(first - 1)) --first;
        while (last < text.size() && is_part(last)) ++last;
        const size_t start = first;
        while (first < last && (text[first] == '0' || text[first] == '.')) ++first;
        if (last - first >= kLong - (first > start)) return true;
        at = last - 1;
    }
    return false;
}

}  // namespace vecconv
