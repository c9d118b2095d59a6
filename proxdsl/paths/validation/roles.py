"""Which summands fit the rows, told from what changes when each row is there twice."""

from __future__ import annotations

from collections.abc import Iterator

from proxdsl.model import Model
from proxdsl.operators.algebra import as_entrywise
from proxdsl.paths.validation.summands import Reading
from proxdsl.syntax import Call, Name, Negate, Node, Product, Slice, children


def is_centred(model: Model) -> bool:
    each = (term.offset is None and not term.atom.asymptotic for term in model.terms)
    return bool(model.terms and not model.linear) and all(each)


class Roles:
    """`fit` holds the places of the data-fit terms. Within them stand:

    - `statistics`, the constants that are computed from the rows, such as `mean(y)`;
    - `multipliers`, the factors of a whole term that are `vary`, like the C in `C*sum(...)`;
    - `yardsticks`, the loss's own parameters that hold `vary`, like the M in `huber(r, M)`.
    """

    def __init__(self, once: Reading, twice: Reading, rows: frozenset[str], vary: str) -> None:
        self.once, self.twice, self.rows, self.vary = once, twice, rows, vary
        nodes = dict(enumerate(node for _, node in once.outline.summands))
        with_rows = [place for place, node in nodes.items() if self.names_in(node) & rows]
        meeting = [place for place in with_rows if self.meets_rows(nodes[place])]
        holding = self.penalties_among(meeting)
        with_rows, meeting = (
            [at for at in some if at not in holding] for some in (with_rows, meeting)
        )
        # Where the rows come only as statistics, `-log_det(T)` is as much the fit as `trace(S@T)`.
        candidates = with_rows if meeting else nodes
        self.fit = [place for place in candidates if place in meeting or not self.is_penalty(place)]
        if set(self.fit).isdisjoint(with_rows):
            self.fit = []
        self.statistics = [node for place in meeting for node in self.statistics_in(nodes[place])]
        self.multipliers = [node for at in self.fit for node in self.multipliers_in(nodes[at])]
        varied = [nodes[place] for place in self.fit if self.is_varied(nodes[place])]
        self.fit_varies = bool(varied)
        self.yardsticks = [found for node in varied for found in self.yardsticks_in(node)]

    def names_in(self, node: Node) -> frozenset[str]:
        return self.once.outline.names_in[id(node)]

    def is_constant(self, node: Node) -> bool:
        return self.names_in(node).isdisjoint(self.once.variables)

    def has_rows(self, node: Node) -> bool:
        """Whether the node's value has entries for each row."""
        if self.rows.isdisjoint(self.names_in(node)):
            return False
        if isinstance(node, Name | Slice):
            return True
        return self.once.value(node).shape != self.twice.value(node).shape

    def meets_rows(self, node: Node) -> bool:
        """Whether some part of the node has a value for each row that depends on the variables."""
        if self.is_constant(node):
            return False
        return self.has_rows(node) or any(map(self.meets_rows, children(node)))

    def penalties_among(self, places: list[int]) -> set[int]:
        """Of the summands in which the variables meet the rows, those that only hold back `X@w`."""
        names = {at: self.names_in(self.once.outline.summands[at][1]) for at in places}
        models = {at: self.once.summand(at) for at in places}
        reads = {at: names[at] & self.rows for at in places}
        # Such a penalty is least where its argument is zero. A loss beside it reads a response too.
        centred = {at for at, model in models.items() if is_centred(model)}
        losses = [reads[at] for at in places if models[at].terms and at not in centred]
        found = {at for at in centred if any(reads[at] < loss for loss in losses)}
        varied = {at for at in places if self.vary in names[at]} - found
        if steady := set(places) - varied - found:
            # `vary` trades two sides off. The fit is the steady one, unless that reads less.
            with_it = {name for at in varied for name in reads[at]}
            without = {name for at in steady for name in reads[at]}
            found |= steady if without < with_it else varied
        return found

    def is_penalty(self, place: int) -> bool:
        """For a summand that sees at most statistics of the rows: whether it only holds back."""
        names, model = self.names_in(self.once.outline.summands[place][1]), self.once.summand(place)
        if self.vary in names or not (model.terms or names & self.rows):
            return True
        return bool(model.terms and not model.linear) and all(
            term.atom.sign > 0
            and (not hasattr(term.atom, "gradient") or all(map(as_entrywise, term.parts.values())))
            for term in model.terms
        )

    def statistics_in(self, node: Node) -> Iterator[Node]:
        if self.rows.isdisjoint(names := self.names_in(node)):
            return
        if self.is_constant(node) and self.vary not in names and not self.has_rows(node):
            yield node
            return
        inner = children(node)
        # A `len(y)` that gives a size, as in `ones(len(y))`, must follow the held-out rows.
        if self.has_rows(node) and not any(map(self.has_rows, inner)):
            return
        for child in inner[:1] if isinstance(node, Call) and node.name == "reshape" else inner:
            yield from self.statistics_in(child)

    def multipliers_in(self, node: Node) -> Iterator[Node]:
        if isinstance(node, Negate) or (isinstance(node, Call) and node.name in ("sum", "mean")):
            yield from self.multipliers_in(children(node)[0])
        elif isinstance(node, Product):
            for operand in node.operands:
                if self.names_in(operand) == {self.vary}:
                    yield operand
                else:
                    yield from self.multipliers_in(operand)

    def yardsticks_in(self, node: Node) -> Iterator[Node]:
        """The constants by which `vary` changes how a prediction is judged, not the prediction."""
        constants = [child for child in children(node) if self.is_constant(child)]
        others = [child for child in children(node) if not self.is_constant(child)]
        # In `(X@w - y)/sigma`, what is scaled holds the response.
        is_scaling = isinstance(node, Product) and "@" not in node.operators
        if not self.once.value(node).is_affine or (
            is_scaling and any(self.once.value(child).offset is not None for child in others)
        ):
            yield from filter(self.is_varied, constants)
        for child in others:
            yield from self.yardsticks_in(child)

    def is_varied(self, node: Node) -> bool:
        """Whether `vary` occurs in the node, other than as a multiplier."""
        if any(node is multiplier for multiplier in self.multipliers):
            return False
        is_vary = isinstance(node, Name) and node.name == self.vary
        return is_vary or any(map(self.is_varied, children(node)))
