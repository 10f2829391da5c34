from itertools import combinations

from playwright.sync_api import expect

import chainflow
from chainflow.trace.reading import SavedRun

SUM = """
    inputs: {q: text}
    steps:
      work: {prompt: "{{ q }}", checks: [calculator]}
      next: {value: work}
"""
ECHO = {"work": lambda request: request.as_text()}


def sums(count):
    """Every tenth is wrong."""
    return [{"q": f"{n} + 1 = {n + 1 + (n % 10 == 3)}"} for n in range(count)]


def unfold(page):
    while (closed := page.locator("details:not([open]) > summary")).count():
        closed.first.click()
        expect(page.locator("details[open] > summary:only-child")).to_have_count(0)


def test_the_failing_span_is_marked_by_characters(record, view):
    reply = "<think>hm</think> 🥐🥐 𝒳 Fine: 2 + 2 = 4.\n🥐 So 17 * 24 = 398 rolls."
    folder = record(SUM, {"work": reply}, [{"q": "x"}])
    page = view(folder)
    [attempt] = (event for event in SavedRun(folder).events(0) if event.kind == "attempt")
    start, end = attempt.findings[0].span
    assert "398" in attempt.text[start:end]
    assert page.locator(".reply mark.fault").all_text_contents() == [attempt.text[start:end]]
    assert page.locator("pre.reply").text_content() == attempt.text
    unfold(page)
    expect(page.get_by_text("<think>hm</think>")).to_be_visible()


def test_the_diagnosis_comes_first_and_its_groups_filter_the_rows(record, view):
    pipeline = """
        inputs: {q: text}
        steps:
          work: {prompt: "{{ q }}"}
          last: {value: work, checks: [calculator]}
    """
    page = view(record(pipeline, ECHO, sums(20)))
    page.locator("section").first.get_by_role("button", name="2 rows: began at work").click()
    page.get_by_role("option").last.click()
    expect(page.locator("section").first).to_contain_text("13 + 1 is 14")
    expect(page.locator("[data-step=work]")).to_contain_text("likely origin")


def test_a_repair_is_marked(record, view):
    class Slips(chainflow.Backend):
        continues = True

        async def generate(self, request):
            return chainflow.Reply(
                " rolls." if request.reply_start else "  🥐 So 17 * 24 = 398 rolls."
            )

    page = view(record("steps: {a: {complete: Q, checks: [calculator: {repair: true}]}}", Slips()))
    assert page.locator("mark.repair").all_text_contents() == ["408"]
    expect(page.locator("li.repair")).to_contain_text("398")


def test_all_text_stays_text(record, view):
    text = "</script><!-- <script><img src=x onerror=alert(1)><b id=made>$style &amp; \u2028"
    pipeline = """
        # </script><b id=made>
        inputs: {q: text}
        steps:
          constructor:
            prompt: "{{ q }}"
            samples: 2
            checks: [oracle: {judge: "{{ q }}"}, regex: "<b id=made>!"]
          other: {prompt: "{{ q }}", samples: 2}
    """
    replies = {"constructor": text, "judge": f"yes, {text}", "other": text + "\ud83d."}
    row = {"q": text, text: float("nan"), "__proto__": 2**70}
    page = view(record(pipeline, replies, [row]))
    unfold(page)
    assert page.get_by_label("Inputs and outputs").locator("dd").all_text_contents()[:3] == [
        text,
        "nan",
        str(2**70),
    ]
    assert page.locator(".prompt pre").first.text_content() == text
    assert page.locator("#made, img").count() == 0
    page.keyboard.press("r")
    unfold(page)
    expect(page.locator("main")).to_contain_text("# </script><b id=made>")
    assert page.locator("#made, img").count() == 0


def test_the_policy_stops_a_script_that_is_not_the_pages_own(record, view, tmp_path):
    page = view(record(SUM, ECHO, sums(1)))
    with (tmp_path / "page.html").open("a") as file:
        file.write("<script>document.title = 'ran'</script>")
    page.reload()
    assert page.title() == "demo · chainflow"


def test_votes_are_bars_and_each_sample_can_be_read(record, view):
    pipeline = "steps: {a: {prompt: 'Try {{ sample }}', output: number, samples: 4}}"
    page = view(record(pipeline, {"a": ["7", "none", "8", "7"]}))
    bars = page.locator(".votes .bar > span").all()
    widths = [bar.bounding_box()["width"] for bar in bars]
    assert [round(2 * width / widths[0]) for width in widths] == [2, 1, 1]
    assert page.locator(".sample .badge").all_text_contents() == ["7", "✗ output", "8", "7"]
    unfold(page)
    expect(page.locator(".prompt pre")).to_have_text([f"Try {n}" for n in range(4)])
    assert page.locator(".timeline .call").count() == 4


def test_a_prompt_that_shares_its_start_is_shown_whole(record, view):
    rows = [{"q": "🥐🥐 one"}, {"q": "🥐🥐 other"}]
    page = view(record(SUM, ECHO, rows), "#row=1")
    unfold(page)
    assert page.locator(".prompt pre").text_content() == "🥐🥐 other"


def test_the_graph_shows_the_run_and_then_the_row_with_nested_steps(record, view, write):
    write("inner.yaml", SUM)
    outer = """
        inputs: {q: text}
        steps:
          a: {value: q}
          b: {value: a, when: "false"}
          c: {pipeline: inner.yaml, with: {q: a}}
          d: {value: "[a, c]"}
    """
    page = view(record(outer, ECHO, sums(5)))

    def tones():
        nodes = page.locator(".node").all()
        return {n.get_attribute("data-step"): n.get_attribute("class").split()[1] for n in nodes}

    in_common = {"a": "ok", "b": "skipped", "c": "failed", "c.work": "failed"}
    assert tones() == in_common | {"c.next": "ok", "d": "ok"}
    for one, other in combinations([n.bounding_box() for n in page.locator(".node").all()], 2):
        left, top = (min(one, other, key=lambda box: box[axis]) for axis in "xy")
        apart = (
            abs(one["x"] - other["x"]) - left["width"],
            abs(one["y"] - other["y"]) - top["height"],
        )
        assert max(apart) > 0
    page.locator("[data-step='c.work']").click()
    expect(page.locator("#count")).to_have_text("1 of 5 rows")
    page.get_by_role("option").click()
    assert tones() == in_common | {"c.next": "idle", "d": "idle"}


def test_rows_are_filtered_and_walked_by_keyboard_alone(record, view):
    page = view(record(SUM, ECHO, sums(200)))
    assert page.get_by_role("option").count() < 20

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.locator("h2").text_content()

    assert press("j", "j", "j", "k") == "Row 1"
    assert press("/", "Tab", "Tab", "Space", "Tab", "End") == "Row 193"  # only the failed ones
    expect(page.get_by_role("option", selected=True)).to_be_in_viewport()
    assert press("/", *"53 +", "Enter", "ArrowDown") == "Row 153"
    expect(page.locator("#count")).to_have_text("2 of 200 rows")
    press("Enter", "Tab")
    page.locator("[data-step=work]").focus()
    press("Enter", "Tab", "Enter")
    expect(page.locator(".prompt pre")).to_have_text("153 + 1 = 155")
    page.go_back()
    expect(page.locator("h2")).to_have_text("Row 53")
    assert press("r") == "Whole run"


def test_the_theme_follows_the_system_until_it_is_switched(record, view):
    page = view(record(SUM, ECHO, sums(1)))

    def background():
        return page.locator("body").evaluate("body => getComputedStyle(body).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.keyboard.press("t")
    assert background() == light


def test_a_long_for_each_is_shown_a_part_at_a_time(record, view):
    page = view(
        record(
            "inputs: {xs: [number]}\nsteps: {a: {value: item, for_each: xs}}",
            {},
            [{"xs": [*range(60)]}],
        )
    )
    assert page.locator(".step .attempt").count() == 50
    page.locator(".step").get_by_role("button", name="Show more").click()
    assert page.locator(".step .attempt").count() == 60


def test_an_interrupted_run_shows_how_far_each_row_got(record, view):
    trace = record(SUM, ECHO, sums(1)) / "trace.jsonl"
    whole = trace.read_bytes()
    trace.write_bytes(whole[: whole.index(b'{"event": "attempt",') + 30])
    page = view(trace.parent)
    expect(page.locator("[data-step=work]")).to_contain_text("unfinished")
    expect(page.locator("pre.reply")).to_have_text("0 + 1 = 1")
    page.keyboard.press("r")
    expect(page.locator("main")).to_contain_text("interrupted")
