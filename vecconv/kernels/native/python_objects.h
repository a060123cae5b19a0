// Holding Python's objects, their buffers and its lock. Python.h must come first.
#pragma once

#include <memory>
#include <stdexcept>

#include "rows.h"

namespace vecconv {

struct PythonError {};  // the exception is already set

inline void require(bool succeeded) {
    if (!succeeded) throw PythonError{};
}

class Buffer {
public:
    Buffer(PyObject* object, int flags) { require(PyObject_GetBuffer(object, &view_, flags) == 0); }
    Buffer(const Buffer&) = delete;
    ~Buffer() { PyBuffer_Release(&view_); }

    char* data() const { return static_cast<char*>(view_.buf); }
    std::string_view bytes() const { return {data(), static_cast<size_t>(view_.len)}; }

    template <class T>
    bool holds() const {
        const char* const codes = std::is_integral_v<T> ? "lq" : "fd";
        const bool is_aligned = reinterpret_cast<uintptr_t>(view_.buf) % alignof(T) == 0;
        const char code = view_.format[is_aligned && view_.format[0] == '<'];
        return view_.itemsize == sizeof(T) && std::strchr(codes, code);
    }

    template <class T>
    Block<T> block() const {
        if (!holds<T>() || view_.ndim != 2 || view_.shape[1] < 1)
            throw std::invalid_argument("expected an aligned 2-D array of a supported type");
        return {static_cast<T*>(view_.buf), static_cast<size_t>(view_.shape[0]),
                static_cast<size_t>(view_.shape[1])};
    }

private:
    Py_buffer view_;
};

constexpr int kArray = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT, kOutArray = kArray | PyBUF_WRITABLE;

template <class Work>
auto without_gil(Work work) {
    const std::unique_ptr<PyThreadState, void (*)(PyThreadState*)> state(PyEval_SaveThread(),
                                                                         PyEval_RestoreThread);
    return work();
}

struct Release {
    void operator()(PyObject* object) const { Py_DecRef(object); }
};
using Owned = std::unique_ptr<PyObject, Release>;

inline Owned owned(PyObject* object) {
    require(object != nullptr);
    return Owned(object);
}

inline Owned bytes_of(std::string_view text) {
    return owned(PyBytes_FromStringAndSize(text.data(), Py_ssize_t(text.size())));
}

// A tuple of what `make` gives for each number below `count`.
template <class Make>
Owned tuple_of(size_t count, Make make) {
    Owned tuple = owned(PyTuple_New(Py_ssize_t(count)));
    for (size_t i = 0; i < count; ++i) PyTuple_SetItem(tuple.get(), Py_ssize_t(i), make(i).release());
    return tuple;
}

}  // namespace vecconv
