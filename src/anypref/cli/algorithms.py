"""anypref algorithms"""

from anypref.cli import options
from anypref.cli.output import print_json, print_table


def algorithms(*, json: options.Json = False) -> None:
    """List the built-in algorithms, and any that installed packages add."""
    from anypref.algorithms.registry import built_in, find_algorithm, installed

    names = [*built_in(), *sorted(installed().names - built_in().keys())]
    found = {name: find_algorithm(name).algorithm for name in names}
    if json:
        print_json({name: {"takes": a.takes, "summary": a.summary} for name, a in found.items()})
    else:
        rows = [[name, ", ".join(each.takes), each.summary] for name, each in found.items()]
        print_table(["Algorithm", "Takes", "What it is"], rows, left=3)
