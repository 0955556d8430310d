// Runs one block: a fiber per thread, each warp as far as it can go before the next.
#pragma once
#include <numeric>

#include "context.h"
#include "memory.h"

namespace executor {

struct Random {
    unsigned long long state;

    unsigned below(unsigned bound) {
        state = state * 6364136223846793005ull + 1442695040888963407ull;
        return (state >> 32) * bound >> 32;
    }
    void permutation(unsigned* order, unsigned n) {
        std::iota(order, order + n, 0u);
        for (; n > 1; --n) std::swap(order[n - 1], order[below(n)]);
    }
};

// Rewrites a warp's offers in place, once all are in.
using Combine = void (*)(Bits* offers);

class Scheduler {
    static constexpr Site EXITED = 0;
    static constexpr Bits NO_RESULT = 0;
    static constexpr size_t STACK_BYTES = 256 << 10, GUARD_BYTES = 64 << 10;
    static constexpr unsigned LANE_ORDERS = 8;

    struct Fiber {
        Context context;
        sanitizer::Stack stack;
        Site site;
    };

    Fiber fibers[MAX_THREADS], host;
    Fiber* running = &host;
    unsigned n_threads, n_prepared = 0;
    KernelBody body;
    const char* arguments;
    unsigned lane_orders[LANE_ORDERS][WARP_LANES];
    unsigned warp_start, warp_size;
    const unsigned *next_lane, *lanes_end;
    // Two sets: early lanes offer to the next exchange while late ones still read the last.
    Bits offers[2][WARP_LANES];
    Combine combine_offers;
    unsigned round = 0;

public:
    Random random;

    void start_launch(KernelBody kernel, const char* packed, unsigned threads, void (*entry)()) {
        body = kernel, arguments = packed, n_threads = threads;
        for (auto& order : lane_orders) random.permutation(order, WARP_LANES);
        for (; n_prepared < threads; ++n_prepared) prepare(n_prepared, entry);
    }

    // A fiber outlives its thread, so starting a block costs no more than a switch per thread.
    [[noreturn]] void serve() {
        for (;;) {
            body(arguments);
            wait(EXITED);
        }
    }

    void run_block() {
        unsigned n_warps = (n_threads + WARP_LANES - 1) / WARP_LANES;
        unsigned order[MAX_THREADS / WARP_LANES];
        bool exited[MAX_THREADS / WARP_LANES] = {};
        for (Site barrier = -1; barrier != EXITED;) {
            barrier = EXITED;
            random.permutation(order, n_warps);
            for (unsigned i = 0; i < n_warps; ++i) {
                if (exited[order[i]]) continue;
                Site site = run_warp(order[i]);
                if (site == EXITED) exited[order[i]] = true;
                else if (barrier == EXITED) barrier = site;
                else if (site != barrier)
                    fault("divergent barrier: warps wait at lines %d and %d", line(barrier),
                          line(site));
            }
        }
    }

    // Lanes hand over to each other directly, which halves the switches.
    Bits wait(Site site, const Bits* result = &NO_RESULT) {
        running->site = site;
        while (next_lane != lanes_end) {
            unsigned lane = *next_lane++;
            if (lane >= warp_size) continue;
            position.thread.x = warp_start + lane;
            return switch_to(fibers[warp_start + lane], result);
        }
        return switch_to(host, result);
    }

    Bits exchange(Site site, unsigned mask, Bits offer, unsigned source_lane, Combine combine) {
        if (mask != ~0u || warp_size != WARP_LANES)
            fault("warp operation at line %d needs a full mask and a full warp", line(site));
        Bits* offered = offers[round % 2];
        offered[position.thread.x % WARP_LANES] = offer;
        combine_offers = combine;
        return wait(site, offered + source_lane);
    }

    bool in_thread() const { return running != &host; }

    // After a fault, fibers are stuck in the middle of the kernel.
    void discard_fibers() {
        if (in_thread()) sanitizer::move_to(host.stack);
        running = &host;
        n_prepared = 0;
    }

private:
    static int line(Site site) { return int(site < 0 ? -site : site); }

    void prepare(unsigned thread, void (*entry)()) {
        Fiber& fiber = fibers[thread];
        if (!fiber.stack.bottom) {
            unsigned char* start = reserve(GUARD_BYTES + STACK_BYTES);
            if (!start || mprotect(start + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE))
                fault("cannot map a stack");
            fiber.stack = {start + GUARD_BYTES, STACK_BYTES};
        }
        sanitizer::allow(fiber.stack.bottom, STACK_BYTES);
        size_t stagger = thread % WARP_LANES * 320;  // or all stack tops share a few cache sets
        fiber.context.prepare((char*)fiber.stack.bottom, STACK_BYTES - stagger, entry);
    }

    Bits switch_to(Fiber& next, const Bits* result) {
        Fiber& previous = *running;
        [[maybe_unused]] sanitizer::Stack left = sanitizer::move_to(next.stack);
#ifdef WITH_SANITIZER
        if (&previous == &host) host.stack = left;
#endif
        running = &next;
        return previous.context.switch_to(next.context, result);
    }

    // Returns the barrier that stopped the warp, or EXITED.
    Site run_warp(unsigned warp) {
        warp_start = warp * WARP_LANES;
        warp_size = std::min<unsigned>(WARP_LANES, n_threads - warp_start);
        for (;; ++round) {
            next_lane = lane_orders[random.below(LANE_ORDERS)];
            lanes_end = next_lane + WARP_LANES;
            wait(EXITED);
            Site site = fibers[warp_start].site;
            for (unsigned lane = 1; lane < warp_size; ++lane)
                if (Site other = fibers[warp_start + lane].site; other != site)
                    report_divergence(warp, site, other);
            if (site <= EXITED) return site;
            if (combine_offers) combine_offers(offers[round % 2]);
        }
    }

    [[noreturn]] static void report_divergence(unsigned warp, Site one, Site other) {
        if (one == EXITED || other == EXITED)
            fault("divergent warp %u: lanes wait at line %d for lanes that have exited", warp,
                  line(one == EXITED ? other : one));
        fault("divergent warp %u: lanes wait at lines %d and %d", warp, line(one), line(other));
    }
};

}  // namespace executor
