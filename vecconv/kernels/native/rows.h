// Runs of regular rows. Each walker stops before the first row that is in any way unusual and
// leaves it to Python, which owns the rules and the messages.
#pragma once

#include <string_view>

#include "lists.h"

namespace vecconv {

struct Run {
    size_t rows = 0;
    size_t used = 0;   // bytes
    std::string keys;  // each followed by LF; or all but the values, where rows have columns
    bool ordinary = true;  // finite, and too small to be a rounded integer
};

struct Cut {
    size_t end = 0;  // of the last whole unit
    size_t units = 0;
};

// Where a row's parts lie. `next` is null if the row is not regular.
struct Row {
    std::string_view key;
    const char *values = nullptr, *values_end = nullptr, *next = nullptr;
};

inline const char* find(const char* p, const char* end, char c) {
    return p < end ? static_cast<const char*>(std::memchr(p, c, end - p)) : nullptr;
}

inline std::string_view span(const char* p, const char* end) {
    return {p, static_cast<size_t>(end - p)};
}

// `key_end` is 0 for no key, ' ' for a key that ends at the first blank, or the byte that ends it.
inline Row text_line(const char* p, const char* end, char key_end) {
    const char* const line_end = find(p, end, '\n');
    if (!line_end) return {};
    if (!key_end) return {{}, p, line_end, line_end + 1};
    const char* stop = p;
    if (key_end == ' ') {
        while (stop < line_end && *stop != ' ' && *stop != '\t') ++stop;
        const char* after = stop;
        while (*after == ' ') ++after;
        if (after > stop && (*after == '\t' || *after == '\r')) return {};
    } else {
        stop = find(p, line_end, key_end);
    }
    if (!stop || stop == p || stop == line_end) return {};
    return {span(p, stop), stop + 1, line_end, line_end + 1};
}

// Past blanks and then `c`; null if something else is there, or if `p` is null.
inline const char* expect(const char* p, const char* end, char c) {
    if (!p) return nullptr;
    p = skip_blanks(p, end);
    return p < end && *p == c ? p + 1 : nullptr;
}

// The closing quote of the JSON string whose content starts at `p`.
inline const char* closing_quote(const char* p, const char* end) {
    for (size_t i = 0, size = end - p; i < size; i += p[i] == '\\' ? 2 : 1)
        if (p[i] == '"') return p + i;
    return nullptr;
}

// "key": [values]. The key keeps its quotes and escapes.
inline Row json_entry(const char* p, const char* end) {
    const char* const key = expect(p, end, '"');
    const char* const quote = key ? closing_quote(key, end) : nullptr;
    if (!quote || find(key, quote, '\n')) return {};
    const char* const values = expect(expect(quote + 1, end, ':'), end, '[');
    const char* const bracket = values ? find(values, end, ']') : nullptr;
    if (!bracket) return {};
    return {span(key - 1, quote + 1), values, bracket, bracket + 1};
}

inline Row json_member(const char* p, const char* end) {
    return json_entry(expect(p, end, ','), end);
}

inline Row json_line(const char* p, const char* end) {
    const char* const line_end = find(p, end, '\n');
    if (!line_end) return {};
    Row row = json_entry(expect(p, line_end, '{'), line_end);
    const char* const after = expect(row.next, line_end, '}');
    row.next = after && skip_blanks(after, line_end) == line_end ? line_end + 1 : nullptr;
    return row;
}

enum RecordStyle { kLengthThenKey, kKeyThenSpace, kLineFeedKeyThenSpace };

inline Row binary_record(const char* p, const char* end, int style, size_t value_bytes) {
    const char *key = p, *key_end, *values;
    if (style == kLengthThenKey) {
        uint32_t size;
        if (end - p < 4) return {};
        std::memcpy(&size, p, 4);
        key += 4;
        if (static_cast<size_t>(end - key) < size) return {};
        values = key_end = key + size;
    } else {
        if (style == kLineFeedKeyThenSpace && (p == end || *key++ != '\n')) return {};
        if (!(key_end = find(key, end, ' '))) return {};
        values = key_end + 1;
    }
    if (static_cast<size_t>(end - values) < value_bytes) return {};
    return {span(key, key_end), values, values + value_bytes, values + value_bytes};
}

template <class T>
struct Block {
    T* values;
    size_t rows, dim;
};

// `locate` finds the parts of the row at a position; `fill` converts its values.
template <class T, class Locate, class Fill>
Run read_run(std::string_view data, Block<T> block, size_t longest_key, Locate locate, Fill fill) {
    Run run;
    for (; run.rows < block.rows; ++run.rows) {
        T* const out = block.values + run.rows * block.dim;
        const Row row = locate(data.data() + run.used, data.data() + data.size());
        if (!row.next || row.key.size() > longest_key || !fill(row, out)) break;
        run.ordinary &= all_ordinary<T>(out, block.dim);
        run.keys.append(row.key).push_back('\n');
        run.used = row.next - data.data();
    }
    return run;
}

template <class T, class Locate>
Run read_text_run(std::string_view data, Block<T> block, size_t longest_key, Syntax syntax,
                  Locate locate) {
    ListParser<T> parser(syntax, block.dim, data.data() + data.size());
    return read_run(data, block, longest_key, locate, [&](const Row& row, T* out) {
        return parser.parse(row.values, row.values_end, out);
    });
}

inline Run read_binary_run(std::string_view data, Block<float> block, size_t longest_key,
                           int style) {
    const size_t value_bytes = block.dim * sizeof(float);
    return read_run(
        data, block, longest_key,
        [=](const char* p, const char* end) { return binary_record(p, end, style, value_bytes); },
        [=](const Row& row, float* out) {
            for (const char c : row.key)
                if (c == '\n' || c == '\0') return false;
            std::memcpy(out, row.values, value_bytes);
            return true;
        });
}

inline Cut cut_lines(std::string_view data) {
    Cut cut;
    const char* const end = data.data() + data.size();
    for (const char* p = data.data(); (p = find(p, end, '\n')); ++cut.units)
        cut.end = ++p - data.data();
    return cut;
}

// After the last ']' outside a string; the units are the strings before it.
inline Cut cut_json(std::string_view data) {
    Cut cut;
    const char *p = data.data(), *const end = p + data.size();
    for (size_t strings = 0;; ++strings) {
        const char* const quote = find(p, end, '"');
        const size_t bracket = span(p, quote ? quote : end).rfind(']');
        if (bracket != std::string_view::npos) cut = {(p - data.data()) + bracket + 1, strings};
        if (!quote || !(p = closing_quote(quote + 1, end))) return cut;
        ++p;
    }
}

inline Cut cut_records(std::string_view data, int style, size_t value_bytes) {
    Cut cut;
    const char *p = data.data(), *const end = p + data.size();
    for (; (p = binary_record(p, end, style, value_bytes).next); ++cut.units)
        cut.end = p - data.data();
    return cut;
}

}  // namespace vecconv
