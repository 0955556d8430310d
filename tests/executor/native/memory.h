// Poisoned memory between canaries and inaccessible pages.
#pragma once
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>

#include "interface.h"
#include "sanitizer.h"

namespace executor {

// Huge as any integer or float, and no usual sentinel.
constexpr unsigned char GLOBAL_POISON = 0xEB, SHARED_POISON = 0x6B;

inline size_t round_up(size_t n, size_t step) { return (n + step - 1) / step * step; }

inline unsigned char* reserve(size_t n_bytes, void* at = nullptr) {
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED : 0);
    void* start = mmap(at, n_bytes, PROT_NONE, flags, -1, 0);
    return start == MAP_FAILED ? nullptr : static_cast<unsigned char*>(start);
}

// Data ends as near the upper guard as alignment allows, so that overlong reads fault too.
struct GuardedMemory {
    static constexpr size_t GUARD_BYTES = 1 << 16, CANARY_BYTES = 256, ALIGNMENT = 16;
    static constexpr unsigned char CANARY = 0xC9;

    unsigned char *mapping = nullptr, *data = nullptr;
    size_t mapped_bytes = 0, n_bytes = 0;

    bool map(size_t capacity) {
        size_t usable = round_up(CANARY_BYTES + capacity, sysconf(_SC_PAGESIZE));
        mapped_bytes = usable + 2 * GUARD_BYTES;
        mapping = reserve(mapped_bytes);
        if (!mapping) return false;
        if (mprotect(mapping + GUARD_BYTES, usable, PROT_READ | PROT_WRITE) == 0) return true;
        munmap(mapping, mapped_bytes);
        mapping = nullptr;
        return false;
    }

    void place(size_t size, unsigned char poison) {
        lift_canaries();
        n_bytes = size;
        data = end() - round_up(size, ALIGNMENT);
        memset(data - CANARY_BYTES, CANARY, CANARY_BYTES);
        memset(data, poison, size);
        memset(data + size, CANARY, slack());
        sanitizer::forbid(data - CANARY_BYTES, CANARY_BYTES);
        sanitizer::forbid(data + size, slack());
    }

    void lift_canaries() {
        if (data) sanitizer::allow(data - CANARY_BYTES, end() - data + CANARY_BYTES);
    }

    void check(const char* kind) {
        if (repair(data - CANARY_BYTES, CANARY_BYTES))
            fault("write before the start of %s of %zu bytes", kind, n_bytes);
        if (repair(data + n_bytes, slack()))
            fault("write past the end of %s of %zu bytes", kind, n_bytes);
    }

    bool surrounds(const unsigned char* address) const {
        return mapping && address >= mapping && address < mapping + mapped_bytes;
    }

    void repair() {
        repair(data - CANARY_BYTES, CANARY_BYTES);
        repair(data + n_bytes, slack());
    }

private:
    unsigned char* end() const { return mapping + mapped_bytes - GUARD_BYTES; }
    size_t slack() const { return end() - data - n_bytes; }

    static bool repair(unsigned char* canary, size_t n) {
        unsigned char damage = 0;
        for (size_t i = 0; i < n; ++i) damage |= canary[i] ^ CANARY;
        // Volatile keeps this from becoming a memset, which the sanitizer would refuse.
        volatile unsigned char* cells = canary;
        for (size_t i = 0; damage && i < n; ++i) cells[i] = CANARY;
        return damage;
    }
};

struct GlobalMemory {
    static constexpr size_t QUARANTINE_LENGTH = 256;

    std::map<const unsigned char*, GuardedMemory> live;
    std::deque<GuardedMemory> quarantine;  // freed but not reusable, so stale addresses fault

    void* allocate(size_t n_bytes) {
        GuardedMemory memory;
        if (!memory.map(n_bytes)) return nullptr;
        memory.place(n_bytes, GLOBAL_POISON);
        live[memory.data] = memory;
        return memory.data;
    }

    void release(const unsigned char* address) {
        GuardedMemory memory = live.extract(address).mapped();
        memory.lift_canaries();
        reserve(memory.mapped_bytes, memory.mapping);
        quarantine.push_back(memory);
        if (quarantine.size() > QUARANTINE_LENGTH) {
            munmap(quarantine.front().mapping, quarantine.front().mapped_bytes);
            quarantine.pop_front();
        }
    }

    bool holds(const unsigned char* address, size_t n_bytes) const {
        auto above = live.upper_bound(address);
        if (above == live.begin()) return false;
        const GuardedMemory& memory = std::prev(above)->second;
        size_t offset = address - memory.data;
        return offset <= memory.n_bytes && n_bytes <= memory.n_bytes - offset;
    }
};

class SharedMemory {
    static constexpr size_t CAPACITY = 1 << 20, STATIC_LIMIT = 48 << 10, MAX_VARIABLES = 256;

    void* variables[MAX_VARIABLES];
    size_t n_variables, static_bytes, limit;

public:
    GuardedMemory dynamic;

    void start_block(size_t dynamic_bytes, size_t total_limit) {
        if (dynamic_bytes > CAPACITY || (!dynamic.mapping && !dynamic.map(CAPACITY)))
            fault("cannot map %zu bytes of shared memory", dynamic_bytes);
        dynamic.place(dynamic_bytes, SHARED_POISON);
        dynamic_shared = dynamic.data;
        n_variables = static_bytes = 0;
        limit = std::min(STATIC_LIMIT, total_limit - dynamic_bytes);
    }

    void declare(void* address, size_t n_bytes) {
        if (std::count(variables, variables + n_variables, address)) return;
        if (n_variables == MAX_VARIABLES) fault("too many shared variables");
        variables[n_variables++] = address;
        static_bytes += n_bytes;
        if (static_bytes > limit)
            fault("%zu bytes of static shared memory where %zu fit", static_bytes, limit);
        memset(address, SHARED_POISON, n_bytes);
    }
};

}  // namespace executor
