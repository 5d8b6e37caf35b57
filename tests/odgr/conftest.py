"""Every shipped recognizer, ready to infer. A new entry of the catalogue is covered without a change here."""

import copy
import functools

import pytest

import odgr
from odgr.recognizers.catalog import RECOGNIZERS, serving

DOMAINS = [odgr.make_domain(name) for name in ("lava-crossing", "panda-reach")]
CASES = [(domain, name) for domain in DOMAINS for name in [*serving(domain), "demonstrations"]]
assert {name for _, name in CASES} >= set(RECOGNIZERS)


@functools.cache
def _adapted(domain, name):
    goals = domain.tasks["L1"]
    traces = {goal: odgr.benchmark_traces(domain, goal, "planner") for goal in goals}
    if name == "demonstrations":
        recognizer = odgr.from_demonstrations(
            [(trace, goal) for goal in goals for trace in traces[goal][-4:]]
        )
    else:
        recognizer = odgr.make_recognizer(name, domain)
    return recognizer.adapt(goals[::-1], priors=range(1, len(goals) + 1)), traces


@pytest.fixture(scope="session")
def all_shipped():
    """Makes pairs of a recognizer and its goals' traces, by name."""
    return lambda: {
        f"{domain.name} {name}": (copy.copy(_adapted(domain, name)[0]), _adapted(domain, name)[1])
        for domain, name in CASES
    }


@pytest.fixture(params=CASES, ids=lambda case: f"{case[0].name}-{case[1]}")
def shipped(request):
    """A recognizer with an empty memory, and its goals' traces."""
    recognizer, traces = _adapted(*request.param)
    return copy.copy(recognizer), traces
