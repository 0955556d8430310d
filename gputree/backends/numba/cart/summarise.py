"""Reading a node's rows: its grid, its sums, its statistics, and whether it is pure."""

import numpy as np

from gputree.backends.numba.cart.state import Growth
from gputree.backends.numba.cart.sums import (
    HALF,
    clear,
    n_outputs,
    n_terms,
    n_words,
    term_sum,
    weight_of,
)
from gputree.backends.numba.runtime.compiling import inlined, loop
from gputree.engine import formulas
from gputree.engine.elementwise import larger, ldexp, real, smaller, whole


@inlined
def row_weight(growth: Growth, row: int) -> float:
    if not growth.counts_rows:
        return growth.table.weights[growth.table.first_weight + row]
    return real(_draws(growth, row))


@inlined
def _draws(growth: Growth, row: int) -> int:
    table = growth.table
    return table.draws[table.first_weight + row] if len(table.draws) else 1


@inlined
def _mass(growth: Growth, row: int, scale: float) -> int:
    if growth.counts_rows:
        return _draws(growth, row) << HALF | 1
    return whole(formulas.weight_on_grid(row_weight(growth, row), scale))


@inlined
def target_power(growth: Growth) -> int:
    return 1 if growth.is_logarithmic or growth.has_classes else 2


@inlined
def coarsest_shift(growth: Growth) -> int:
    """The target shift of the output with the widest range."""
    shift = growth.target_shift[0]
    for output in range(1, n_outputs(growth)):
        shift = smaller(shift, growth.target_shift[output])
    return shift


@loop
def choose_grid(growth: Growth, has_grid: bool) -> bool:
    """Note the node's extremes. Return whether it keeps its parent's grid, which is loaded."""
    if growth.has_classes and growth.counts_rows:
        return True
    rows, outputs, extremes = growth.rows[growth.start :], n_outputs(growth), growth.extremes
    heaviest = 0.0
    for item in range(growth.count):
        heaviest = larger(heaviest, row_weight(growth, rows[item]))
    weight_shift = formulas.grid_weight_shift(growth.count, outputs, heaviest)
    finer = 0 if growth.has_classes else -(1 << 30)
    for output in range(0 if growth.has_classes else outputs):
        lowest, highest = np.inf, -np.inf
        for item in range(growth.count):
            target = growth.table.targets[rows[item] * outputs + output]
            lowest, highest = smaller(lowest, target), larger(highest, target)
        extremes[2 * output], extremes[2 * output + 1] = lowest, highest
        finer = larger(finer, _own_grid(growth, output)[1] - growth.target_shift[output])
    if has_grid and finer + weight_shift - growth.weight_shift < formulas.REGRID_BITS:
        return True
    growth.weight_shift = weight_shift
    for output in range(0 if growth.has_classes else outputs):
        growth.centre[output], growth.target_shift[output] = _own_grid(growth, output)
    return False


@inlined
def _own_grid(growth: Growth, output: int) -> tuple[float, int]:
    lowest, highest = growth.extremes[2 * output], growth.extremes[2 * output + 1]
    centre = 0.0 if growth.is_logarithmic else formulas.grid_centre(lowest, highest)
    return centre, formulas.grid_target_shift(lowest, highest, centre)


@loop
def load_items(growth: Growth, start: int, count: int) -> None:
    """Put these rows on the grid, as the items, and add them up in `total`."""
    growth.n_terms, growth.n_first_terms = growth.n_classes, growth.n_first_classes
    if growth.has_classes:
        _load_classes(growth, start, count)
    else:
        growth.n_terms = growth.n_outputs
        _load_targets(growth, start, count)
    if not growth.counts_rows:
        growth.total[n_words(growth) - 1] = count


@inlined
def _load_classes(growth: Growth, start: int, count: int) -> None:
    rows, outputs, total = growth.rows[start:], n_outputs(growth), growth.total
    scale, all_mass, second_mass = ldexp(1.0, growth.weight_shift), 0, 0
    clear(total, n_words(growth))
    for item in range(count):
        mass = growth.mass[item] = _mass(growth, rows[item], scale)
        for output in range(outputs):
            label = growth.table.labels[rows[item] * outputs + output]
            growth.amounts[item * outputs + output] = label
            if growth.is_binary:  # in registers, so that no row waits for the one before
                all_mass, second_mass = all_mass + mass, second_mass + mass * label
            else:
                total[label] += mass
    if growth.is_binary:
        total[0], total[1] = all_mass - second_mass, second_mass


@inlined
def _load_targets(growth: Growth, start: int, count: int) -> None:
    rows, outputs, total = growth.rows[start:], n_outputs(growth), growth.total
    scale, is_poisson = ldexp(1.0, growth.weight_shift), growth.is_logarithmic
    for output in range(outputs):
        finer = growth.target_shift[output] - coarsest_shift(growth)
        growth.factors[output] = ldexp(1.0, -target_power(growth) * finer)
        growth.target_scales[output] = ldexp(1.0, growth.target_shift[output])
    clear(total, n_words(growth))
    all_mass = spreads = fractions = 0
    for item in range(count):
        mass = growth.mass[item] = _mass(growth, rows[item], scale)
        weight, spread = real(mass >> HALF) * scale if growth.counts_rows else real(mass), 0.0
        for output in range(outputs):
            target = growth.table.targets[rows[item] * outputs + output]
            centre, target_scale = growth.centre[output], growth.target_scales[output]
            amount = formulas.target_on_grid(target, centre, target_scale, weight, is_poisson)
            growth.amounts[item * outputs + output] = amount
            total[output] += amount
            part = formulas.spread_of(real(amount), weight, is_poisson)
            spread = spread + part * growth.factors[output] if growth.has_several_outputs else part
        growth.spreads[item], fraction = formulas.spread_parts(spread)
        all_mass, spreads = all_mass + mass, spreads + growth.spreads[item]
        fractions += fraction
    total[outputs], total[outputs + 1], growth.fractions = all_mass, spreads, fractions


@loop
def summarise(growth: Growth, node: int) -> bool:
    """Record the statistics of the loaded node, and prepare its scores. Return if it is pure."""
    growth.weight = weight_of(growth, growth.total)
    if growth.has_classes:
        is_pure, risk = _summarise_classes(growth, node)
    else:
        is_pure, risk = _summarise_targets(growth, node)
    growth.score_scale = formulas.score_scale(risk)
    growth.slack = formulas.gain_slack(growth.score_scale, growth.weight, n_outputs(growth))
    return is_pure


@inlined
def summarise_one_row(growth: Growth, node: int) -> bool:
    row, outputs = growth.rows[growth.start], n_outputs(growth)
    statistics = growth.nodes.statistics[node * (outputs + 2) :]
    statistics[0], statistics[outputs + 1] = row_weight(growth, row), 0.0
    for output in range(outputs):
        statistics[1 + output] = growth.table.targets[row * outputs + output]
    return True


@inlined
def _summarise_classes(growth: Growth, node: int) -> tuple[bool, float]:
    n_whole, risk, first = 0, 0.0, node * growth.n_classes
    for label in range(2 if growth.is_binary else growth.n_classes):
        weight = term_sum(growth, growth.total, label - growth.is_binary)
        n_whole += weight == growth.weight
        if growth.counts_rows:
            growth.nodes.class_counts[first + label] = weight
        else:
            growth.nodes.statistics[first + label] = ldexp(real(weight), -growth.weight_shift)
    for term in range(n_terms(growth)):
        weight = term_sum(growth, growth.total, term)
        if weight:
            is_entropy = growth.is_logarithmic
            risk += formulas.class_risk_term(weight, growth.weight, is_entropy, growth.is_binary)
    return n_whole == n_outputs(growth), risk if growth.is_logarithmic else risk / growth.weight


@inlined
def _summarise_targets(growth: Growth, node: int) -> tuple[bool, float]:
    outputs, weight = n_outputs(growth), real(growth.weight)
    statistics, is_pure, pooled = growth.nodes.statistics[node * (outputs + 2) :], True, 0.0
    for output in range(outputs):
        target, lowest = real(growth.total[output]), growth.extremes[2 * output]
        pooled += formulas.spread_of(target, weight, growth.is_logarithmic) * growth.factors[output]
        statistics[1 + output] = lowest
        if lowest != growth.extremes[2 * output + 1]:
            centre, scale = growth.centre[output], growth.target_scales[output]
            statistics[1 + output] = formulas.mean_target(target, weight, centre, scale)
            is_pure = False
    risk = formulas.regression_risk(growth.total[outputs + 1], growth.fractions, pooled)
    shift = target_power(growth) * coarsest_shift(growth)
    statistics[0] = ldexp(weight, -growth.weight_shift)
    statistics[outputs + 1] = 0.0 if is_pure else ldexp(risk / weight / outputs, -shift)
    return is_pure, risk


@loop
def drop_absent_classes(growth: Growth) -> None:
    """Renumber the node's classes without the absent ones, whose terms are all zero."""
    total, n_present, n_first = growth.total, 0, 0
    for label in range(growth.n_classes):
        mass = total[label]
        growth.term_of_class[label], total[n_present] = n_present, mass
        n_present += mass != 0
        n_first = n_present if label < growth.n_first_classes else n_first
    if n_present < growth.n_classes:
        growth.n_terms, growth.n_first_terms, total[n_present] = n_present, n_first, growth.count
        for at in range(growth.count * n_outputs(growth)):
            growth.amounts[at] = growth.term_of_class[growth.amounts[at]]
