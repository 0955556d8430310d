"""For each set of loops in readiness.py, a function that compiles all of it."""

from gputree.backends.numba import readiness
from gputree.backends.numba.boosting.bins import Binning, Bins, bin_features
from gputree.backends.numba.boosting.crew import compile_crew
from gputree.backends.numba.cart import growth
from gputree.backends.numba.cart.bootstrap import Bootstrap, run_bootstrap
from gputree.backends.numba.cart.grower import blank_growth
from gputree.backends.numba.cart.kinds import Kind
from gputree.backends.numba.cart.pieces import Ordering, order_by_level
from gputree.backends.numba.columns import Columns
from gputree.backends.numba.encode import Encoder, run_encoder
from gputree.backends.numba.hoeffding.stream_cuts import CutSearch, find_cuts
from gputree.backends.numba.hoeffding.stream_histogram import Counting, find_cells
from gputree.backends.numba.predict.coded_tests import CodedTests
from gputree.backends.numba.predict.descent import Walk, walk_rows
from gputree.backends.numba.predict.nodes import LeafValues, PackedNodes
from gputree.backends.numba.predict.probabilities import Shares, find_shares
from gputree.backends.numba.predict.sifting import Sift, sift_rows
from gputree.backends.numba.shapley.traversal import Game, Traversal, add_shap_values
from gputree.backends.numba.sorting import new_sorter


def compile_growing(kind: Kind) -> None:
    growth.run.compiled_for(blank_growth(kind))
    run_encoder.compiled_for(Encoder(columns=Columns(), sorter=new_sorter(0)))
    order_by_level.compiled_for(Ordering())
    run_bootstrap.compiled_for(Bootstrap())


def compile_boosting() -> None:
    compile_crew()
    run_encoder.compiled_for(Encoder(columns=Columns(), sorter=new_sorter(0)))
    bin_features.compiled_for(Binning(columns=Columns(), bins=Bins(), sorter=new_sorter(0)))


def compile_prediction() -> None:
    walk_rows.compiled_for(Walk(nodes=PackedNodes(), leaf_values=LeafValues()))
    sift_rows.compiled_for(Sift(tests=CodedTests()))
    find_shares.compiled_for(Shares())


def compile_streams() -> None:
    readiness.load(readiness.PREDICTION)  # which finds each row's leaf
    find_cells.compiled_for(Counting())
    find_cuts.compiled_for(CutSearch())


def compile_shap_values() -> None:
    add_shap_values.compiled_for(Traversal(game=Game(nodes=PackedNodes())))
