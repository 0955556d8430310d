// The entry points that kernels and Python call. Python holds the GIL throughout.
#include <pthread.h>
#include <setjmp.h>

#include <cstdarg>
#include <cstdio>
#include <vector>

#include "scheduler.h"
#include "signals.h"

namespace executor {

Position position;
unsigned char* dynamic_shared;

namespace {

GlobalMemory& global_memory = *new GlobalMemory;  // never destroyed: owners may be dropped late
SharedMemory shared_memory;
Scheduler scheduler;
SignalTrap signal_trap;
std::vector<unsigned> block_order;

sigjmp_buf launch_exit;
pthread_t launching_thread;
char fault_message[512];
volatile sig_atomic_t in_block, block_started_since_tick;

[[noreturn]] void report_bad_access(const unsigned char* address) {
    if (const GuardedMemory& memory = shared_memory.dynamic; memory.surrounds(address))
        fault("invalid access at byte %td of dynamic shared memory of %zu bytes",
              address - memory.data, memory.n_bytes);
    for (auto& [data, memory] : global_memory.live)
        if (memory.surrounds(address))
            fault("invalid access at byte %td of an allocation of %zu bytes", address - data,
                  memory.n_bytes);
    for (auto& memory : global_memory.quarantine)
        if (memory.surrounds(address))
            fault("invalid access to a freed allocation of %zu bytes", memory.n_bytes);
    fault("invalid access at address %p", address);
}

void on_signal(int number, siginfo_t* info, void*) {
    if (!pthread_equal(pthread_self(), launching_thread)) {
        if (number == SIGVTALRM) pthread_kill(launching_thread, number);
        else signal(number, SIG_DFL);  // not a kernel's crash: let it recur and end the process
    } else if (number == SIGVTALRM) {
        if (in_block && !block_started_since_tick) fault("deadlock or endless loop");
        block_started_since_tick = false;
    } else if (number == SIGFPE) {
        fault("integer division by zero or overflow");
    } else if (number == SIGILL) {
        fault("illegal instruction");
    } else {
        report_bad_access(static_cast<unsigned char*>(info->si_addr));
    }
}

void run_grid(size_t dynamic_bytes, size_t shared_limit) {
    for (unsigned block : block_order) {
        position.block.x = block;
        shared_memory.start_block(dynamic_bytes, shared_limit);
        block_started_since_tick = true;
        in_block = true;
        scheduler.run_block();
        shared_memory.dynamic.check("dynamic shared memory");
        in_block = false;
    }
    for (auto& [data, memory] : global_memory.live) memory.check("an allocation");
}

}  // namespace

void fault(const char* format, ...) {
    char what[400];
    va_list values;
    va_start(values, format);
    vsnprintf(what, sizeof what, format, values);
    va_end(values);
    const char* layout = scheduler.in_thread() ? "%s (block %u, thread %u)"
                         : in_block            ? "%s (block %u)"
                                               : "%s";
    snprintf(fault_message, sizeof fault_message, layout, what, position.block.x,
             position.thread.x);
    in_block = false;
    siglongjmp(launch_exit, 1);
}

Bits wait_for_block(Site site) { return scheduler.wait(-site); }

Bits read_lane(Site site, unsigned mask, Bits offer, unsigned source_lane) {
    return scheduler.exchange(site, mask, offer, source_lane, nullptr);
}

Bits ballot(Site site, unsigned mask, int predicate) {
    return scheduler.exchange(site, mask, predicate != 0, 0, [](Bits* votes) {
        for (int lane = 1; lane < WARP_LANES; ++lane) votes[0] |= votes[lane] << lane;
    });
}

Bits match_bits(Site site, unsigned mask, Bits offer) {
    return scheduler.exchange(site, mask, offer, position.thread.x % WARP_LANES, [](Bits* offers) {
        Bits peers[WARP_LANES] = {};
        for (int lane = 0; lane < WARP_LANES; ++lane)
            for (int other = 0; other < WARP_LANES; ++other)
                peers[lane] |= Bits(offers[lane] == offers[other]) << other;
        std::copy_n(peers, WARP_LANES, offers);
    });
}

void declare_shared(const volatile void* address, unsigned long n_bytes) {
    shared_memory.declare(const_cast<void*>(address), n_bytes);
}

extern "C" {

// g++ calls these two from its bounds and alignment checks.
struct SourceLocation {
    const char* file;
    unsigned line, column;
};

void __ubsan_handle_out_of_bounds_abort(SourceLocation* at, size_t) {
    fault("array index out of bounds at line %u", at->line);
}

void __ubsan_handle_type_mismatch_v1_abort(SourceLocation* at, void* address) {
    fault("misaligned address %p at line %u", address, at->line);
}

void* executor_allocate(size_t n_bytes) { return global_memory.allocate(n_bytes); }

void executor_release(const unsigned char* address) { global_memory.release(address); }

bool executor_holds(const unsigned char* address, size_t n_bytes) {
    return global_memory.holds(address, n_bytes);
}

// Returns null, or what went wrong.
const char* executor_launch(KernelBody body, const char* arguments, unsigned blocks,
                            unsigned threads, size_t dynamic_bytes, size_t shared_limit,
                            unsigned long long seed, double hang_seconds) {
    position = {{}, {}, {threads, 1, 1}, {blocks, 1, 1}};
    scheduler.random = {seed};
    block_order.resize(blocks);
    scheduler.random.permutation(block_order.data(), blocks);
    launching_thread = pthread_self();
    signal_trap.install(on_signal, hang_seconds);
    if (sigsetjmp(launch_exit, 0)) {
        signal_trap.remove();
        scheduler.discard_fibers();
        for (auto& [data, memory] : global_memory.live) memory.repair();
        return fault_message;
    }
    scheduler.start_launch(body, arguments, threads, [] { scheduler.serve(); });
    run_grid(dynamic_bytes, shared_limit);
    signal_trap.remove();
    return nullptr;
}

}  // extern "C"

}  // namespace executor
