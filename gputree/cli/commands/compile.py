"""`gputree compile`: fill the cache of compiled loops, so that no later command waits for it."""

from argparse import Namespace

from gputree.backends.compile_ahead import cache_folder, compile_into_cache, loops_for


def run(options: Namespace) -> None:
    wanted = loops_for(options.also)
    for number, loops in enumerate(wanted, 1):
        outcome = "compiled" if compile_into_cache(loops) else "already compiled"
        print(f"[{number}/{len(wanted)}] {loops.purpose}: {outcome}")
    print(f"The loops are in {cache_folder()}.")
