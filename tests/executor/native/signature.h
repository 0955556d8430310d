// Derives a kernel's parameter list, and a way to call it, from its C++ type.
#pragma once
#include "interface.h"

namespace executor {

struct Parameter {
    int n_bytes, is_float;
};

struct Signature {
    KernelBody body;
    const Parameter* parameters;
    int n_parameters, max_threads;
};

template <class T> constexpr bool is_float = __is_same(T, float) || __is_same(T, double);

constexpr int thread_bound(int max_threads = MAX_THREADS, int /*min_blocks*/ = 0) {
    return max_threads;
}

template <class T>
inline T unpack(const char*& cursor) {
    T value;
    __builtin_memcpy(&value, cursor, sizeof(T));
    cursor += sizeof(T);
    return value;
}

template <auto kernel, class... Parameters>
struct Call {
    explicit Call(Parameters... arguments) { kernel(arguments...); }
    // Braces evaluate left to right; a function call's arguments need not.
    static void run(const char* cursor) { Call{unpack<Parameters>(cursor)...}; }
};

template <auto kernel, class... Parameters>
Signature describe(void (*)(Parameters...), int max_threads) {
    static const Parameter parameters[] = {{sizeof(Parameters), is_float<Parameters>}..., {}};
    return {Call<kernel, Parameters...>::run, parameters, sizeof...(Parameters), max_threads};
}

}  // namespace executor
