"""The sizes past which exact planning is refused."""

from anypref.errors import TooLargeError

MAX_PAIRS = 1_000_000  # states × actions
MAX_OBJECTIVES = 12
MAX_VECTORS = 5_000
MAX_PARETO_CELLS = 50_000_000  # vectors × states
MAX_BRANCHES = 16_000_000  # for derived objectives: (step, state, totals) × outcomes
MAX_LOOPING_STATES = 5_000  # with chance and loops together, a factorisation can fill in
MAX_OPERATIONS = 10_000_000_000  # each is weighted to take about a nanosecond

_FEWER = "states, actions or objectives"


def check_size(count: float, limit: float, what: str, lower: str = _FEWER) -> None:
    if count > limit:
        raise TooLargeError(
            f"Exact planning is limited to {limit:,.0f} {what}, and this task needs at least "
            f"{count:,.0f}. Use fewer {lower}, or learn the task instead."
        )


class Work:
    """Counts operations, not seconds, so that a task is accepted or refused on every machine."""

    def __init__(self, limit: float | None = None) -> None:
        self.spent, self.limit = 0.0, limit or MAX_OPERATIONS

    def expect(self, operations: float) -> None:
        check_size(self.spent + operations, self.limit, "operations")

    def spend(self, operations: float) -> None:
        self.expect(operations)
        self.spent += operations
