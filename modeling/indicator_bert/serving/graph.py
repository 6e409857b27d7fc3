"""The layout of the relation graph, in SVG pixels.

The nodes of a connected component form a column. Each edge leaves its source on a row of its own, which carries its
label, and follows a vertical lane to its target. So no two labels overlap, and a component fits a phone's width.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..model.example import Span
from ..model.extractions import Extraction
from ..model.labels import resolve_direction

MAX_GRAPH_EDGES = 40
# A longer name or label is truncated.
MAX_TEXT_CHARACTERS = 20
# An upper bound on the mean for the graph's font size in page.css.
CHARACTER_WIDTH = 7.5
ROW_HEIGHT = 20
MIN_NODE_HEIGHT = 42
PADDING = 10


@dataclass(eq=False)
class Node:
    """All mentions that have one text and one type."""

    text: str
    type: str
    y: float = 0
    height: float = 0


@dataclass(eq=False)
class Edge:
    """A relation from `source` to `target`, with the highest score of its mentions."""

    source: Node
    target: Node
    label: str
    score: float
    lane_x: float = 0
    source_y: float = 0
    target_y: float = 0


class Component(NamedTuple):
    """A connected component, which is drawn as one SVG image."""

    nodes: list[Node]
    edges: list[Edge]
    node_width: float
    width: float
    height: float


class Graph(NamedTuple):
    """The components of the `MAX_GRAPH_EDGES` edges with the highest scores, out of `edge_count`."""

    components: list[Component]
    edge_count: int


def create_graph(extraction: Extraction) -> Graph:
    """Return the graph of the relations in `extraction`, in text order."""
    nodes: dict[tuple[str, str], Node] = {}
    edges: dict[tuple[Node, Node, str], Edge] = {}

    def get_node(entity: Span) -> Node:
        text, entity_type = " ".join(extraction.document.text[entity.start : entity.end].split()), entity.type or ""
        return nodes.setdefault((text.casefold(), entity_type), Node(text, entity_type))

    for relation in extraction.relations:
        source, target, label = resolve_direction(get_node(relation.head), get_node(relation.tail), relation.label)
        edge = edges.setdefault((source, target, label), Edge(source, target, label, relation.score))
        edge.score = max(edge.score, relation.score)
    best_edges = set(sorted(edges.values(), key=lambda edge: -edge.score)[:MAX_GRAPH_EDGES])
    groups = _group_connected([edge for edge in edges.values() if edge in best_edges])
    return Graph([_lay_out_component(group) for group in groups], len(edges))


def _group_connected(edges: Sequence[Edge]) -> list[list[Edge]]:
    component_nodes: dict[Node, frozenset[Node]] = {}
    for edge in edges:
        merged = frozenset().union(*(component_nodes.get(node, [node]) for node in (edge.source, edge.target)))
        component_nodes |= dict.fromkeys(merged, merged)
    groups: dict[frozenset[Node], list[Edge]] = {}
    for edge in edges:
        groups.setdefault(component_nodes[edge.source], []).append(edge)
    return list(groups.values())


def _lay_out_component(edges: list[Edge]) -> Component:
    nodes = list(dict.fromkeys(node for edge in edges for node in (edge.source, edge.target)))
    height = _assign_rows(nodes, edges)
    node_width = _estimate_width([name for node in nodes for name in (node.text, node.type)])
    first_lane_x = node_width + _estimate_width([edge.label for edge in edges])
    # A short edge takes an inner lane, so that it crosses fewer others.
    lanes: list[list[tuple[float, float]]] = [[] for _ in edges]
    for edge in sorted(edges, key=lambda edge: abs(edge.source_y - edge.target_y)):
        top, bottom = sorted((edge.source_y, edge.target_y))
        index = next(
            index for index, lane in enumerate(lanes) if all(end < top or bottom < start for start, end in lane)
        )
        lanes[index].append((top, bottom))
        edge.lane_x = first_lane_x + index * PADDING
    return Component(nodes, edges, node_width, max(edge.lane_x for edge in edges) + PADDING, height)


def _assign_rows(nodes: list[Node], edges: list[Edge]) -> float:
    """Set the y coordinates of `nodes` and of both ends of `edges`, and return the total height."""
    y = PADDING / 2
    for index, node in enumerate(nodes):
        ends = [(nodes.index(edge.target), edge, True) for edge in edges if edge.source is node]
        ends += [(nodes.index(edge.source), edge, False) for edge in edges if edge.target is node]
        # Edges that go up come first, and nearer neighbours are outermost, which avoids crossings.
        ends.sort(key=lambda end: (end[0] > index, -end[0]))
        node.y, node.height = y, max(MIN_NODE_HEIGHT, len(ends) * ROW_HEIGHT + PADDING)
        first_row_y = y + (node.height - (len(ends) - 1) * ROW_HEIGHT) / 2 + PADDING / 2
        for row, (_, edge, is_source) in enumerate(ends):
            if is_source:
                edge.source_y = first_row_y + row * ROW_HEIGHT
            else:
                edge.target_y = first_row_y + row * ROW_HEIGHT
        y += node.height + PADDING
    return y


def _estimate_width(texts: Sequence[str]) -> float:
    return min(max(map(len, texts)), MAX_TEXT_CHARACTERS) * CHARACTER_WIDTH + 2 * PADDING
