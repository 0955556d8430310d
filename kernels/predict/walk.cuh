// Walking a thread's own row down a binary tree.
#pragma once
#include "common/terms.cuh"
#include "predict/check_cells.cuh"

struct Walk {
    const Cell* table;
    const Shape& shape;
    const Key* staged;  // null if the block's rows do not fit in shared memory
    const Route* routes;
    const i64* category_keys;
    const int* category_children;
    // For an oblique tree, the terms of each test. A test of one feature has a first coefficient of
    // 0.
    const Term* terms = nullptr;
    int n_terms = 0;
    const double* sum_thresholds = nullptr;

    // The leaf's number in its own tree, whose tests are [first_test, end_test).
    __device__ __forceinline__ int leaf(int first_test, int end_test) const {
        struct __align__(16) InOneLoad {
            Route route;
        };
        if (first_test == end_test) return 0;
        for (int at = first_test;;) {
            const InOneLoad loaded = ((const InOneLoad*)routes)[at];
            const Route& route = loaded.route;
            const bool right = goes_right(route, at);
            if (route.test & (right ? RIGHT_IS_LEAF : LEFT_IS_LEAF))
                return 2 * (at - first_test) + 1 + right;
            at = route.next + (right && !(route.test & LEFT_IS_LEAF));
        }
    }

    __device__ __forceinline__ bool goes_right(const Route& route, int at) const {
        if (terms && terms[(i64)at * n_terms].coefficient != 0) {
            const double sum =
                add_terms(table, shape, thread_id(), terms + (i64)at * n_terms, n_terms);
            return sum == sum ? sum > sum_thresholds[at] : route.test & MISSING_RIGHT;
        }
        const int feature = route.test >> ROUTE_FLAG_BITS;
        const Key key = staged ? staged[staged_at(threadIdx.x, feature)]
                               : key_at(table, shape, thread_id(), feature);
        if (key == MISSING_KEY) return route.test & MISSING_RIGHT;
        if (!(route.test & BY_CATEGORY)) return key > route.threshold;
        const i64 first = route.threshold >> 32;
        return category_child(category_keys + first, category_children + first,
                              (unsigned)route.threshold, category_keys[first] >> 32, key,
                              (route.test & UNSEEN_RIGHT) != 0);
    }
};
