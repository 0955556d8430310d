"""Which values take each branch of a test: the same for every kind of tree.

Values are those of the encoded table: positions for categories, counts of cuts for times.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gputree.tree import NO_CHILD, Cut, Tree

Sum = tuple[tuple[int, float], ...]  # each term's feature and coefficient


class Condition(NamedTuple):
    """A set of the values of one column, or of a sum that starts with it."""

    feature: int
    takes_known: bool = True  # whether it takes any value that is not missing
    above: Cut | None = None
    up_to: Cut | None = None
    categories: frozenset[int] | None = None
    excludes: bool = False  # it takes all but `categories`, those never seen included
    takes_missing: bool = False
    terms: Sum = ()

    def narrowed(self, other: "Condition") -> "Condition":
        """The values that meet both conditions, which are on the same column."""
        above = [cut for cut in (self.above, other.above) if cut]
        up_to = [cut for cut in (self.up_to, other.up_to) if cut]
        categories, excludes = _common_categories(self, other)
        return Condition(
            self.feature,
            self.takes_known and other.takes_known and (excludes or categories != frozenset()),
            max(above, key=_threshold_of, default=None),
            min(up_to, key=_threshold_of, default=None),
            categories,
            excludes,
            self.takes_missing and other.takes_missing,
            self.terms,
        )


class Branch(NamedTuple):
    node: int  # a child; or the test itself, for the values that stop there
    condition: Condition


def sum_of(tree: Tree, node: int) -> Sum:
    """What an oblique test adds up; empty for any other node."""
    if tree.terms is None or not tree.is_oblique[node]:
        return ()
    terms = tree.terms.feature[node].tolist(), tree.terms.coefficient[node].tolist()
    return tuple(term for term in zip(*terms, strict=True) if term[1])


def branches(tree: Tree, node: int) -> list[Branch]:
    """A branch for each child, in order, and then one for the values that stop, if any can."""
    feature, first = tree.feature.item(node), tree.first_child.item(node)
    n_children, missing = tree.n_children.item(node), tree.missing_child.item(node)
    by_category = tree.is_categorical[node]
    known = list((_category_sets if by_category else _intervals)(tree, node, feature))
    nothing = Condition(feature, takes_known=False)
    conditions = known + [nothing] * (n_children - len(known))
    if missing != NO_CHILD:
        conditions[missing] = conditions[missing]._replace(takes_missing=True)
    if terms := sum_of(tree, node):
        conditions = [condition._replace(terms=terms) for condition in conditions]
    found = [Branch(first + at, condition) for at, condition in enumerate(conditions)]

    rest = nothing._replace(takes_missing=missing == NO_CHILD and not tree.shares_missing)
    if by_category and tree.unseen_child[node] == NO_CHILD:
        seen = frozenset().union(*(each.categories or () for each in known))
        rest = rest._replace(takes_known=True, categories=seen, excludes=True)
    return found + [Branch(node, rest)] * (rest.takes_known or rest.takes_missing)


def _intervals(tree: Tree, node: int, feature: int) -> Iterator[Condition]:
    above = None
    for cut in tree.cuts_at(node):
        yield Condition(feature, above=above, up_to=cut)
        above = cut
    yield Condition(feature, above=above)


def _category_sets(tree: Tree, node: int, feature: int) -> Iterator[Condition]:
    keys = tree.categories.keys
    start, end = keys.searchsorted([node << 32, node + 1 << 32])
    members: list[list[int]] = [[] for _ in range(tree.n_children.item(node))]
    children = tree.categories.child[start:end].tolist()
    for key, child in zip(keys[start:end].tolist(), children, strict=True):
        members[child].append(key - (node << 32))
    for child, own in enumerate(members):
        if child == tree.unseen_child[node]:
            others = frozenset(members[1 - child])
            yield Condition(feature, categories=others or None, excludes=bool(others))
        else:
            yield Condition(feature, bool(own), categories=frozenset(own) or None)


def _threshold_of(cut: Cut) -> float:
    return cut.threshold


def _common_categories(first: Condition, second: Condition) -> tuple[frozenset[int] | None, bool]:
    if first.categories is None or second.categories is None:
        either = second if first.categories is None else first
        return either.categories, either.excludes
    if first.excludes and second.excludes:
        return first.categories | second.categories, True
    if first.excludes:
        return second.categories - first.categories, False
    if second.excludes:
        return first.categories - second.categories, False
    return first.categories & second.categories, False
