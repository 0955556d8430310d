// Tells AddressSanitizer about guarded memory and stack switches. Empty in ordinary builds.
#pragma once
#include <cstddef>
#ifdef WITH_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace executor::sanitizer {

struct Stack {
    const void* bottom;
    size_t n_bytes;
};

#ifdef WITH_SANITIZER
inline void forbid(const void* start, size_t n) { __asan_poison_memory_region(start, n); }
inline void allow(const void* start, size_t n) { __asan_unpoison_memory_region(start, n); }
inline Stack move_to(Stack stack) {
    Stack previous;
    __sanitizer_start_switch_fiber(nullptr, stack.bottom, stack.n_bytes);
    __sanitizer_finish_switch_fiber(nullptr, &previous.bottom, &previous.n_bytes);
    return previous;
}
#else
inline void forbid(const void*, size_t) {}
inline void allow(const void*, size_t) {}
inline Stack move_to(Stack) { return {}; }
#endif

}  // namespace executor::sanitizer
