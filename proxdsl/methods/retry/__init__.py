"""Second tries at a composed model, in forms that floating point treats more kindly."""

from proxdsl.methods.retry.attempts import with_second_tries

__all__ = ["with_second_tries"]
