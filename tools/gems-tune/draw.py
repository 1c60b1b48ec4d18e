"""Shapes drawn at random from the class of an SVD's rule."""

import math
import random
from collections.abc import Callable

from cases import Case, parse_case
from table import Bounds, Rule

# How far a draw may lie past a rule's cases, where its class sets no bound.
REACH = 2
# Draws for each case, before a class counts as having no more to give.
MOST_TRIES = 200


def features_of(case: Case) -> dict[str, int]:
    """As #gems.shape_class names them."""
    rows, columns = case.sizes
    job = case.row.get("job")
    return {
        "batch": int(case.row["batch"]),
        "rows": rows,
        "columns": columns,
        "vectors": int(job != "values"),
        "extra": rows - columns if job == "full" else 0,
    }


def holds(bounds: Bounds, case: Case) -> bool:
    features = features_of(case)
    return all(low <= features[name] <= high for name, (low, high) in bounds.items())


def holders(rules: list[Rule], case: Case) -> list[Rule]:
    """The rules that may serve a case, in their order."""
    return [
        rule
        for rule in rules
        if rule.serves("svd") and case.result in rule.types and holds(rule.bounds, case)
    ]


def draw_case(bounds: Bounds, like: Case, rng: random.Random) -> Case:
    """With the type and the job of `like`, and about as many elements at most."""
    given = features_of(like)

    def size(feature: str, least: int, usual: int) -> int:
        low, high = bounds.get(feature, [0, Rule.UNBOUNDED])
        low = max(low, least)
        if high == Rule.UNBOUNDED or feature == "batch":
            high = min(high, REACH * max(usual, low))
        span = math.log(low), math.log(max(high, low) + 1)
        return max(int(math.exp(rng.uniform(*span))), low)

    columns = size("columns", 1, given["columns"])
    rows = size("rows", columns, given["rows"])
    elements = given["batch"] * given["rows"] * given["columns"]
    batch = size("batch", 1, elements // (rows * columns))
    m, n = (columns, rows) if rng.random() < 1 / 4 else (rows, columns)
    sizes = {"batch": str(batch), "m": str(m), "n": str(n), "also": ""}
    return parse_case("svd", like.row | sizes)


def draw_cases(
    bounds: Bounds,
    likes: list[Case],
    count: int,
    is_wanted: Callable[[Case], bool],
    rng: random.Random,
) -> list[Case]:
    """Up to `count` different ones. Each size is uniform in its logarithm."""
    drawn: dict[str, Case] = {}
    for attempt in range(MOST_TRIES * count):
        case = draw_case(bounds, likes[attempt % len(likes)], rng)
        if holds(bounds, case) and is_wanted(case):
            drawn[case.name] = case
        if len(drawn) == count:
            break
    return list(drawn.values())


def draw_served(
    rules: list[Rule], rule: Rule, likes: list[Case], count: int, rng: random.Random
) -> list[Case]:
    """Shapes for which `rule` is the first of `rules`."""
    return draw_cases(
        rule.bounds, likes, count, lambda case: holders(rules, case)[:1] == [rule], rng
    )
