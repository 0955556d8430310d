// What compiled kernels and the runtime know of each other.
#pragma once

namespace executor {

constexpr int WARP_LANES = 32;
constexpr int MAX_THREADS = 1024;

struct Index {
    unsigned x, y, z;
};

struct Position {
    Index thread, block, block_size, grid_size;
};

// Where a thread waits: a serial number above the source line, negated for a block barrier.
using Site = long long;
constexpr int LINE_BITS = 32;

using KernelBody = void (*)(const char* packed_arguments);

extern Position position;
extern unsigned char* dynamic_shared;

void wait_for_block(Site site);

// Waits for the warp. Returns what each lane offered, valid until this lane's next wait.
const unsigned long long* exchange(Site site, unsigned mask, unsigned long long offer);

// Poisons a static shared variable when a block first passes its declaration.
void declare_shared(const volatile void* address, unsigned long n_bytes);

// Abandons the launch.
[[noreturn]] void fault(const char* format, ...) __attribute__((format(printf, 1, 2)));

}  // namespace executor
