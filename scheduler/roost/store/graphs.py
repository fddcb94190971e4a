"""The part of the head's store that holds graphs. Only one whose job is unfinished has a state."""

from collections.abc import Iterator

from msgspec import Raw, Struct, msgpack

from roost.core.ledger import Changes
from roost.model.graph import Graph, GraphState, NodeState, Phase
from roost.store.sql import Batch, Connection, upsert

SCHEMA = """
CREATE TABLE graphs (submission INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE graph_states (submission INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE graph_nodes (
    submission INTEGER, position INTEGER, record BLOB NOT NULL, PRIMARY KEY (submission, position)
) WITHOUT ROWID;
"""

_PUT_STATE = upsert("graph_states", "submission")
_PUT_NODE = upsert("graph_nodes", "submission, position")

_encode = msgpack.Encoder().encode
_node = msgpack.Decoder(NodeState).decode


class _Unread(Struct):
    nodes: list[Raw]


def prepare(changes: Changes) -> Batch:
    if not changes.graph_states and not changes.graph_nodes:
        return []
    states = changes.graph_states.items()
    ended = [(number,) for number, state in states if state is None]
    return [
        ("INSERT INTO graphs VALUES (?, ?)", [(number, _encode(graph)) for number, graph in changes.graphs]),
        (_PUT_STATE, [(n, _encode(state)) for n, state in states if state]),
        (_PUT_NODE, [(*key, _encode(node)) for key, node in changes.graph_nodes.items()]),
        ("DELETE FROM graph_states WHERE submission = ?", ended),
    ]


def load(database: Connection) -> Iterator[tuple[int, Graph, GraphState, list[NodeState]]]:
    query = "SELECT submission, graphs.record, graph_states.record FROM graphs JOIN graph_states USING (submission)"
    for number, graph, state in database.stream(f"{query} ORDER BY submission"):
        nodes = database.execute(
            "SELECT record FROM graph_nodes WHERE submission = ? ORDER BY position", (number,)
        )
        yield (
            number,
            msgpack.decode(graph, type=Graph),
            msgpack.decode(state, type=GraphState),
            [_node(record) for (record,) in nodes],
        )


def ended(database: Connection, number: int, most: int) -> tuple[Graph, list[NodeState]] | int | None:
    """A graph as it was left, or just its number of nodes if it has more than `most`. None if there is none."""
    if not (row := database.execute("SELECT record FROM graphs WHERE submission = ?", (number,)).fetchone()):
        return None
    if (count := len(msgpack.decode(row[0], type=_Unread).nodes)) > most:
        return count
    graph = msgpack.decode(row[0], type=Graph)
    nodes = [NodeState(n, Phase.DONE if node.done else Phase.UNREADY) for n, node in enumerate(graph.nodes)]
    query = "SELECT position, record FROM graph_nodes WHERE submission = ?"
    for position, record in database.execute(query, (number,)):
        nodes[position] = _node(record)
    return graph, nodes
