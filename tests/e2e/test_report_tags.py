"""Tags in every report, from recordings whose content is known."""

import json
import re
from pathlib import Path

import pytest

from harness import asprof, collapsed, find_pprof, info, run
from synthetic import Sample, java, write_recording

pytestmark = pytest.mark.quick

SERVE, PAY = java("shop/Shop.serve"), java("shop/Shop.pay")
HOSTILE = "</script>\x1b[2J;\n"


@pytest.fixture(autouse=True)
def shop():
    write_recording([
        Sample((SERVE,), 45, tags=(("endpoint", "/cart"), ("tenant", "a"))),
        Sample((SERVE,), 15, tags=(("tenant", "b"), ("endpoint", "/cart"))),
        Sample((SERVE, PAY), 20,
               tags=(("endpoint", "/cart"), ("tenant", "a"), ("endpoint", "/pay"))),
        Sample((SERVE,), 20),
    ])


@pytest.mark.parametrize("tags, count", [
    (["endpoint=/cart"], 60),
    (["endpoint=*"], 80),
    (["endpoint=/cart", "endpoint=/pay"], 80),
    (["endpoint=/cart", "tenant=a"], 45),
    (["endpoint=/c*", "tenant=b", "endpoint=/pay"], 15),
])
def test_a_sample_needs_each_key_with_one_of_its_values(tags, count):
    assert collapsed(*(f"--tag={tag}" for tag in tags)).total() == count


def test_by_tag_gives_each_value_a_root_frame():
    assert collapsed("--by-tag", "endpoint", "-t") == {
        ("[endpoint=/cart]", "[main tid=101]", "shop/Shop.serve"): 60,
        ("[endpoint=/pay]", "[main tid=101]", "shop/Shop.serve", "shop/Shop.pay"): 20,
        ("[no endpoint]", "[main tid=101]", "shop/Shop.serve"): 20,
    }


@pytest.mark.parametrize("output", ["flat", "top-down", "traces", "svg"])
def test_by_tag_splits_the_reports_for_people(output):
    text = asprof("report", "--by-tag", "tenant", "-o", output).stdout
    assert set(re.findall(r"\[[^]]*tenant.*?]", text)) == {
        "[tenant=a]", "[tenant=b]", "[no tenant]"}
    if output != "traces":
        assert re.search(r"\[tenant=a].*65(\.0+)?%|65(\.0+)?%.*\[tenant=a]", text), text


def test_the_summary_gives_the_shares_of_each_key():
    assert "endpoint, on 80% of all: /cart 75.0%, /pay 25.0%" in asprof("report").stdout
    assert json.loads(asprof("report", "--json", "--by-tag", "tenant").stdout)["tags"][0] == {
        "key": "tenant", "percent": 80, "value_count": 2,
        "values": [{"value": "a", "percent": 81.25}, {"value": "b", "percent": 18.75}]}


def test_pprof_has_tags_as_labels_apart_from_its_own():
    write_recording([Sample((SERVE,), 3, tags=(("endpoint", "/cart"), ("thread", "mine"))),
                     Sample((SERVE,), 1, tags=(("endpoint", "/pay"),))])
    asprof("report", "-f", "shop.pprof")
    text = run([find_pprof(), "-raw", "shop.pprof"]).stdout
    samples = dict(re.findall(r"^ +(\d+) +\d+: .*\n(.*)", text, re.MULTILINE))
    assert {"endpoint:[/cart]", "tag.thread:[mine]", "thread:[main]"} <= set(samples["3"].split())
    assert "endpoint:[/pay]" in samples["1"]


def test_jfr_has_tags_as_events_that_the_jdk_and_we_read(any_jdk):
    asprof("report", "-f", "shop.jfr")
    for key in "endpoint", "tenant":
        assert collapsed("shop.jfr", "--by-tag", key) == collapsed("--by-tag", key)
    printed = run([any_jdk.tool("jfr"), "print", "--json", "--events", "asprof.Tag", "shop.jfr"])
    events = [event["values"] for event in json.loads(printed.stdout)["recording"]["events"]]
    assert {event["eventThread"]["osThreadId"] for event in events} == {101}
    assert [event["value"] for event in events if event["name"] == "tenant"] == ["a", "b", "a", ""]


def test_a_key_that_no_sample_has_is_named_with_those_that_there_are():
    said = "has no tag 'user'; it has: endpoint, tenant"
    assert said in asprof("report", "--by-tag", "user").stderr
    assert said in asprof("report", "--tag", "user=1", status=1).stderr
    assert "is not KEY=VALUE" in asprof("report", "--tag", "user", status=2).stderr


def test_a_tag_stays_text_and_is_bounded():
    write_recording([Sample((SERVE,), tags=(("k", HOSTILE),)),
                     Sample((SERVE,), tags=(("k", "é" * 400),)),
                     Sample((PAY,), tags=tuple((f"key{n}", "v") for n in range(40)))])
    assert {stack[0] for stack in collapsed("--by-tag", "k")} == {
        r"[k=</script>\x1b[2J|\n]", f"[k={'é' * 254}...]", "[no k]"}
    assert "\x1b" not in asprof("report", "--by-tag", "k").stdout
    assert info()["lacking_tags_by_cause"] == {"too many at once": 8}


def test_the_tags_of_joined_recordings_stay_apart():
    other = write_recording([Sample((PAY,), 7, tags=(("tenant", "c"),))], "other.data")
    Path("both.data").write_bytes(Path("asprof.data").read_bytes() + Path(other).read_bytes())
    stacks = collapsed("both.data", "--by-tag", "tenant")
    assert [stacks.holding(rf"\[tenant={name}]").total() for name in "abc"] == [65, 15, 7]
