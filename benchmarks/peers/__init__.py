"""The peers of each model. A column is a set of rivals, of which the fastest is reported."""

from types import SimpleNamespace as Data

from benchmarks.case import Instance
from benchmarks.peers import (
    by_adelie,
    by_celer,
    by_cvxpy,
    by_skglm,
    by_sklearn,
    imaging,
    routines,
    validation,
)
from benchmarks.peers.peer import Peer
from benchmarks.traits import REGRESSIONS

LIBRARIES = [by_adelie.PEER, by_celer.PEER, by_sklearn.PEER, by_skglm.PEER]

COLUMNS: dict[str, dict[str, list[Peer]]] = {
    "dedicated": dict.fromkeys(REGRESSIONS, LIBRARIES) | routines.PEERS | validation.PEERS,
    "cvxpy": {model: [peer] for model, peer in by_cvxpy.PEERS.items()},
    "imaging": imaging.PEERS,
}


def rivals(column: str, instance: Instance) -> list[Peer]:
    """The column's peers that have some way to solve the instance."""
    data = Data(**instance.inputs)
    return [peer for peer in COLUMNS[column].get(instance.model, []) if peer.options(data)]


def find(model: str, name: str) -> Peer:
    candidates = (peer for column in COLUMNS.values() for peer in column.get(model, []))
    return next(peer for peer in candidates if peer.name == name)
