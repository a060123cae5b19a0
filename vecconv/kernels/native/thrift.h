// Thrift's compact protocol as Python's objects. ../thrift.py is its twin.
#pragma once

#include "python_objects.h"

namespace vecconv {

struct Thrift {
    std::string_view data;
    size_t at;

    uint8_t byte() {
        if (at >= data.size()) throw std::invalid_argument("the data is cut short");
        return uint8_t(data[at++]);
    }

    uint64_t varint() {
        for (uint64_t number = 0, shift = 0; shift < 70; shift += 7) {
            const uint64_t next = byte();
            number |= (next & 0x7F) << shift;
            if (next < 0x80) return number;
        }
        throw std::invalid_argument("a number does not end");
    }

    uint64_t zigzag() {
        const uint64_t number = varint();
        return number >> 1 ^ (0 - (number & 1));
    }

    Owned fields(uint64_t until = 0, int depth = 0) {
        Owned found = owned(PyDict_New());
        for (uint64_t field = 0, head; (head = byte()) & 15;) {
            field = head > 15 ? field + (head >> 4) : zigzag();
            if (until && field == until) break;
            const int kind = head & 15;
            const Owned item = kind < 3 ? owned(PyBool_FromLong(kind == 1)) : value(kind, depth + 1);
            require(!PyDict_SetItem(found.get(), owned(PyLong_FromLongLong(int64_t(field))).get(), item.get()));
        }
        return found;
    }

    Owned value(int kind, int depth) {
        // Parquet's nest half as deep. Each list sets aside room for all that it promises.
        if (depth > 20) throw std::invalid_argument("the nesting does not end");
        if (kind >= 4 && kind <= 6) return owned(PyLong_FromLongLong(int64_t(zigzag())));
        if (kind == 12) return fields(0, depth);
        if (kind > 10) throw std::invalid_argument("Parquet uses no such type");
        if (kind > 8) {
            const uint8_t head = byte();
            const uint64_t count = head >> 4 < 15 ? head >> 4 : varint();
            if (count > data.size() - at) throw std::invalid_argument("a list does not end");
            return tuple_of(size_t(count), [&](size_t) { return value(head & 15, depth + 1); });
        }
        const uint64_t size = kind == 8 ? varint() : kind == 7 ? 8 : 1;
        at += size < data.size() ? size_t(size) : data.size();
        return owned(Py_BuildValue(""));
    }
};

}  // namespace vecconv
