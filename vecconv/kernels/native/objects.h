// JSON objects with a list of numbers among their fields. The list is converted here, and the rest
// goes to a JSON parser, which also finds any fault in it: this walk only counts brackets.
#pragma once

#include "rows.h"

namespace vecconv {

using Names = std::vector<std::string_view>;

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
inline Row object_with_list(const char* p, const char* end, const Names& path) {
    Row row;
    size_t depth = 0, entered = 0;  // open brackets, and how many of the first are on the path
    while (p < end) {
        const char c = *p++;
        if (c == '{' || c == '[') {
            ++depth;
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
            const bool is_list = entered + 1 == path.size();
            if (row.values || !(p = expect(value, end, is_list ? '[' : '{'))) return {};
            if (!is_list) {
                ++depth, ++entered;
                continue;
            }
            row.values = p;
            if (!starts_number(p, end) || !(row.values_end = find(p, end, ']'))) return {};
            p = row.values_end + 1;
        }
    }
    return {};
}

template <class T>
Run read_objects(std::string_view data, Block<T> block, const Names& path, bool by_lines, bool exact) {
    const char* const data_end = data.data() + data.size();
    ListParser<T> parser({',', '.', exact}, block.dim, data_end);
    Run run;
    for (; run.rows < block.rows; ++run.rows) {
        const char* p = data.data() + run.used;
        const char* const end = by_lines ? find(p, data_end, '\n') : data_end;
        if (!end) break;
        if (const char* const past_comma = by_lines ? nullptr : expect(p, end, ',')) p = past_comma;
        if (!(p = expect(p, end, '{'))) break;
        const Row row = object_with_list(p, end, path);
        if (!row.next || (by_lines && skip_blanks(row.next, end) != end)) break;
        T* const out = block.values + run.rows * block.dim;
        if (!parser.parse(row.values, row.values_end, out)) break;
        run.finite &= all_finite<T>(out, block.dim);
        const size_t before = run.keys.size();
        run.keys.append(span(p - 1, row.values)).append(span(row.values_end, row.next));
        if (!by_lines) std::replace(run.keys.begin() + before, run.keys.end(), '\n', ' ');
        run.keys.append(",\n");
        run.used = (by_lines ? end + 1 : row.next) - data.data();
    }
    return run;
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
