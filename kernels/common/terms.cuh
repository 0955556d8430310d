// A weighted sum of one row's cells. Twin: add_terms in gputree/tree/oblique.py.
#pragma once
#include "common/basics.cuh"

__device__ __forceinline__ double add_terms(const Cell* table, const Shape& shape, int row,
                                            const Term* terms, int n_terms) {
    double total = 0;
    for (int at = 0; at < n_terms && terms[at].coefficient != 0; ++at)
        total +=
            widened((Real)cell_at(table, shape, row, terms[at].feature)) * terms[at].coefficient;
    return total;
}
