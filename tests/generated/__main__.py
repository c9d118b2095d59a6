"""Judges many generated models: `python -m tests.generated FIRST COUNT [METHOD]`."""

import signal
import sys
from collections import Counter
from time import process_time

from .models import RandomModel
from .verdicts import RIGHT, Outcome, is_wrong, outcome, relation, twin_of, verdict

MOST_SECONDS = 120  # of CPU time, after which a solve counts as hanging
TWINNED = 3  # one model in so many gets a twin


def hang(*_):
    raise TimeoutError(f"no answer in {MOST_SECONDS} s")


def watched(model, options):
    signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
    try:
        return outcome(model, **options)
    except Exception as error:
        return Outcome(f"crashes with {error!r:.60}")
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def main(first, count, method="auto"):
    signal.signal(signal.SIGPROF, hang)
    models, twins = Counter(), Counter()
    options, slowest = {"method": method}, 0.0
    for seed in range(int(first), int(first) + int(count)):
        model, began = RandomModel(seed), process_time()
        ours = watched(model, options)
        slowest = max(slowest, process_time() - began)
        found = [(models, "model", verdict(model, ours))]
        if seed % TWINNED == 0 and ours.status in RIGHT:
            twin, kind = twin_of(model, ours)
            own = relation(model, ours, twin, watched(twin, options))
            found.append((twins, f"{kind} twin", own))
        for tally, name, own in found:
            tally[own.split(":")[0]] += 1
            if own not in RIGHT[:3]:
                print(f"{seed} {name}: {own}", flush=True)
    for title, tally in ("models, by CVXPY", models), ("twins, by their models", twins):
        print(f"\n{title}", *(f"{n:7} {own}" for own, n in tally.most_common()), sep="\n")
    print(f"\nthe slowest model took {slowest:.1f} s")
    return any(map(is_wrong, models + twins))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
