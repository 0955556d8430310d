// Walking one row down a binary tree.
#pragma once
#include "terms.cuh"

struct Walk {
    const Cell* table;
    const Shape& shape;
    const Route* routes;
    const i64* category_keys;
    const int* category_children;
    i64 n_category_keys;
    // Of an oblique tree, per node. A plain test has no first term.
    const Term* terms = nullptr;
    int n_terms = 0;
    const double* sum_thresholds = nullptr;

    __device__ __forceinline__ int leaf(int row, int node) const {
        for (Route route = routes[node]; route.test >= 0; route = routes[node]) {
            const Key key = key_at(table, shape, row, route.test >> 3);
            bool goes_right = key > key_of(route.threshold);
            if (terms && terms[(i64)node * n_terms].coefficient != 0) {
                const double sum =
                    add_terms(table, shape, row, terms + (i64)node * n_terms, n_terms);
                goes_right = sum == sum ? sum > sum_thresholds[node] : route.test & MISSING_RIGHT;
            } else if (key == MISSING_KEY) {
                goes_right = route.test & MISSING_RIGHT;
            } else if (route.test & BY_CATEGORY) {
                goes_right = category_child(category_keys, category_children, n_category_keys, node,
                                            key, (route.test & UNSEEN_RIGHT) != 0);
            }
            node = route.first_child + goes_right;
        }
        return node;
    }
};
