"""A plan in words."""

from __future__ import annotations

from proxdsl.calculus import Lift
from proxdsl.errors import Span
from proxdsl.methods import Choice
from proxdsl.split import Plan


def explain(plan: Plan, choice: Choice) -> str:
    model = plan.model
    formulas: dict[Span, list[str]] = {span: ["linear"] for span in model.linear_spans}
    for term in model.every_term():
        formulas.setdefault(term.span, []).append(term.atom.formula)
    lifts = [link for link in plan.task.objective.links if isinstance(link, Lift)]

    def listed(spans: list[Span]) -> list[str]:
        lines = []
        for span in dict.fromkeys(spans):
            atoms = "; ".join(dict.fromkeys(formulas.get(span, ["bounds"])))
            lines.append(f"{' '.join(str(span).split())}    [{atoms}]")
        return lines

    declined: dict[str, list[str]] = {}
    for name, reason in choice.declined.items():
        declined.setdefault(reason, []).append(name)
    sections = {
        "variables": [
            f"{v.name}: {f'shape {v.shape}' if v.shape else 'scalar'}{', symmetric' * v.symmetric}"
            for v in model.variables
        ],
        "g (smooth)": listed(plan.smooth),
        "h (prox)": listed(plan.prox),
        **({"k (composed)": listed(plan.composed)} if plan.composed else {}),
        **({"lifted": [f"{k.label}    [{k.atom.formula}]" for k in lifts]} if lifts else {}),
        "prox rule": plan.rules,
        "method": [
            f"{choice.method.name}: {choice.method.summary}",
            *(f"not {', '.join(names)}: {reason}" for reason, names in declined.items()),
        ],
    }
    if notes := list(dict.fromkeys(filter(None, (term.atom.note for term in model.terms)))):
        sections["notes"] = notes
    total = "g + h + k" if plan.composed else "g + h"
    heading = f"minimise {total}" if model.sense > 0 else f"maximise -({total})"
    blocks = ("\n  ".join([f"{title}:", *(lines or ["none"])]) for title, lines in sections.items())
    return "\n".join([heading, *blocks])
