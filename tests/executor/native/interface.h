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

using Bits = unsigned long long;

// These switch fibers. Each returns Bits unchanged, so that the switch can be a tail call.
Bits wait_for_block(Site site);
Bits read_lane(Site site, unsigned mask, Bits offer, unsigned source_lane);
Bits ballot(Site site, unsigned mask, int predicate);
Bits match_bits(Site site, unsigned mask, Bits offer);

// Poisons a static shared variable when a block first passes its declaration.
void declare_shared(const volatile void* address, unsigned long n_bytes);

// Abandons the launch.
[[noreturn]] void fault(const char* format, ...) __attribute__((format(printf, 1, 2)));

}  // namespace executor
