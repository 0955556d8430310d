"""From nodes in the order in which they were made to a tree in level order."""

from gputree.backends.numba.boosting.state import COUNT, N_STATISTICS, NODE_WORDS, Team
from gputree.backends.numba.runtime.compiling import inlined
from gputree.tree import LEAF, NO_CHILD, NONE_MISSING


@inlined
def finish_tree(team: Team) -> None:
    nodes, tree, end = team.nodes, team.finished, 1
    tree.origin[0], tree.n_routes = 0, 0
    for at in range(nodes.size):
        node = tree.origin[at]
        tree.n_rows[at] = nodes.sums[node * NODE_WORDS + COUNT]
        for word in range(N_STATISTICS):
            tree.statistics[at * N_STATISTICS + word] = nodes.statistics[node * N_STATISTICS + word]
        tree.feature[at], tree.low[at], tree.high[at] = LEAF, 0.0, 0.0
        tree.missing_seen[at] = NONE_MISSING
        if nodes.first_child[node] == NO_CHILD:
            team.leaf_of_tag[nodes.tag[node]] = at
            continue
        tree.origin[end], tree.origin[end + 1] = (
            nodes.first_child[node],
            nodes.first_child[node] + 1,
        )
        end += 2
        tree.feature[at], tree.low[at] = nodes.feature[node], nodes.low[node]
        tree.high[at] = nodes.high[node] + 0.0
        if nodes.has_missing[node]:
            tree.missing_seen[at] = nodes.missing_right[node]
        for group in range(nodes.set_size[node]):
            route = nodes.routes[nodes.first_route[node] + group]
            tree.route_keys[tree.n_routes] = (at << 32) + (route >> 1) - 1
            tree.route_children[tree.n_routes] = route & 1
            tree.n_routes += route > 1  # the missing ones are not listed
