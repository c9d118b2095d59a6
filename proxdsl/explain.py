"""A plan in words."""

from __future__ import annotations

from proxdsl.errors import Span
from proxdsl.methods import Choice
from proxdsl.split import Plan


def explain(plan: Plan, choice: Choice) -> str:
    model = plan.model
    formulas: dict[Span, list[str]] = {span: ["linear"] for span in model.linear_spans}
    for term in model.every_term():
        formulas.setdefault(term.span, []).append(term.atom.formula)

    def listed(spans: list[Span]) -> list[str]:
        lines = []
        for span in dict.fromkeys(spans):
            atoms = "; ".join(dict.fromkeys(formulas.get(span, ["bounds"])))
            lines.append(f"{' '.join(str(span).split())}    [{atoms}]")
        return lines

    sections = {
        "variables": [
            f"{v.name}: {f'shape {v.shape}' if v.shape else 'scalar'}{', symmetric' * v.symmetric}"
            for v in model.variables
        ],
        "g (smooth)": listed(plan.smooth),
        "h (prox)": listed(plan.prox),
        "prox rule": plan.rules,
        "method": [
            f"{choice.method.name}: {choice.method.summary}",
            *(f"not {name}: {reason}" for name, reason in choice.declined.items()),
        ],
    }
    if notes := list(dict.fromkeys(filter(None, (term.atom.note for term in model.terms)))):
        sections["notes"] = notes
    heading = "minimise g + h" if model.sense > 0 else "maximise -(g + h)"
    blocks = ("\n  ".join([f"{title}:", *(lines or ["none"])]) for title, lines in sections.items())
    return "\n".join([heading, *blocks])
