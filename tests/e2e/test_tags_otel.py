"""OpenTelemetry's thread context as tags, however a process reaches its variable."""

import json

import pytest

from agent_harness import use_cpu, wait_until
from enough import takes
from harness import asprof, collapsed
from recorder import now, recording
from tagged import TAGS

pytestmark = pytest.mark.usefixtures("root")

CART_TRACE, PAY_TRACE = (bytes(range(first, first + 16)).hex() for first in (0x10, 0xa0))


def keys():
    return {tag["key"] for tag in json.loads(asprof("report", "--json").stdout).get("tags", [])}


def roots(key, since):
    stacks = collapsed("--by-tag", key, "--from", since)
    return [{stack[0] for stack in stacks.holding(function)}
            for function in ("serve_cart", "serve_pay", "amid_update|detached")]


@pytest.mark.parametrize("library", [None, "descriptor", "large", "general", "initial"])
def test_a_trace_leads_to_its_samples(library, start):
    service = start([TAGS / "otel_service", TAGS / f"libotel_{library}.so"] if library else
                    [TAGS / "otel_service_whole"])
    for take in takes():
        with recording(service, "-i", "200us"):
            wait_until(lambda: "trace_id" in keys(), "the context is read")
            known = now()
            use_cpu(service, 0.1 * take.scale)
        take.needs(collapsed("--from", known).holding("amid_update|detached").total(), 10)
    assert roots("trace_id", known) == [
        {f"[trace_id={CART_TRACE}]"}, {f"[trace_id={PAY_TRACE}]"}, {"[no trace_id]"}]
    assert roots("span_id", known)[0] == {"[span_id=1010101010101010]"}
    assert roots("http.route", known) == [
        {"[http.route=/cart]"}, {"[http.route=/pay]"}, {"[no http.route]"}]


def test_a_key_that_is_added_later_gets_its_name(start):
    service = start([TAGS / "otel_service_whole"])
    with recording(service, "-i", "1ms"):
        wait_until(lambda: "http.route" in keys(), "the context is read")
        service.send()
        wait_until(lambda: "user.id" in keys(), "the new key is read")
    assert collapsed("--tag", "user.id=ann").share("serve_cart") > 0.9
