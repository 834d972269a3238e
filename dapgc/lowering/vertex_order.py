"""Orders of a plan's vertices that follow the rows' traffic."""

from collections.abc import Collection

from dapgc.lowering.plan import Edge, Plan, PlanNode, features_at

# For a vertex and each of its steps: the Cortex-M0 instructions that code saves, and the bytes that it adds.
_SAVED_BY_VERTEX, _SAVED_BY_STEP = 30, 7
_ADDED_BY_VERTEX, _ADDED_BY_STEP = 14, 3.5


def by_time_saved(plan: Plan) -> list[int]:
    """The root, then the vertices that save the most time for each byte by being code and not table."""

    def gain(place: int) -> float:
        vertex = plan.vertices[place]
        steps = len(features_at(vertex))
        saved, added = _SAVED_BY_VERTEX + _SAVED_BY_STEP * steps, _ADDED_BY_VERTEX + _ADDED_BY_STEP * steps
        return vertex.reach * saved / added

    return sorted(range(len(plan.vertices)), key=lambda place: (place > 0, -gain(place)))


def busier_first(node: PlanNode) -> list[tuple[Edge, float]]:
    """Its edges, each with its share of all rows."""
    edges = [(node.below, node.reach * (1 - node.share_above)), (node.above, node.reach * node.share_above)]
    return sorted(edges, key=lambda pair: -pair[1])


def fall_through_order(plan: Plan, places: Collection[int]) -> list[int]:
    """`places`, root first, so that the busiest edges need no jump and the others mostly a short one."""
    edges = [
        (share, node.place, edge.to)
        for node in plan.nodes
        for edge, share in busier_first(node)
        if node.place in places and not edge.is_leaf and edge.to in places
    ]
    following: dict[int, int] = {}
    heads = set(places)
    children: dict[int, list[int]] = {}
    for _, parent, child in sorted(edges, key=lambda edge: -edge[0]):
        if parent not in following and child in heads:
            following[parent] = child
            heads.remove(child)
        else:
            children.setdefault(parent, []).append(child)
    order = []
    waiting = sorted(heads, reverse=True)
    while waiting:
        place: int | None = waiting.pop()
        if place in heads:
            heads.remove(place)
            while place is not None:
                order.append(place)
                waiting += reversed(children.get(place, []))
                place = following.get(place)
    return order
