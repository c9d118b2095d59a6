"""The peers of each model. A column is a set of rivals, of which the fastest is reported."""

from benchmarks.peers import by_cvxpy, glm, least_squares, routines
from benchmarks.peers.peer import Peer

COLUMNS: dict[str, dict[str, list[Peer]]] = {
    "dedicated": least_squares.PEERS | glm.PEERS | routines.PEERS,
    "cvxpy": {model: [peer] for model, peer in by_cvxpy.PEERS.items()},
}


def find(model: str, name: str) -> Peer:
    rivals = (peer for column in COLUMNS.values() for peer in column.get(model, []))
    return next(peer for peer in rivals if peer.name == name)
