"""Every mistake in a pipeline is found at load, with its place, its cause and a hint."""

from pathlib import Path
from textwrap import dedent

import pytest

import chainflow


def mistakes(text):
    with pytest.raises(chainflow.PipelineError) as caught:
        chainflow.load(dedent(text).lstrip("\n") + "\n")
    return caught.value.mistakes


def test_a_message_has_the_place_the_line_and_a_hint(write):
    path = write(
        "p.yaml",
        """
        inputs: {question: text}
        steps:
          answer:
            prompt: |
              Here is a questoin for you.
              {{ questoin }}
        """,
    )
    with pytest.raises(chainflow.PipelineError) as caught:
        chainflow.load(path)
    assert str(caught.value) == (
        "p.yaml:6:10: unknown name 'questoin'\n"
        "        {{ questoin }}\n"
        "           ^\n"
        "  hint: did you mean 'question'?"
    )


@pytest.mark.parametrize(
    ("step", "message", "hint"),
    [
        ("{promt: hi}", "unknown key 'promt'", "'prompt'"),
        ("{prompt: hi, prompt: ho}", "stands twice", "line 4"),
        ("{prompt: hi, retry: {time: 2}}", "unknown key 'time'", "'times'"),
        ("{prompt: hi, complete: ho}", "both `prompt` and `complete`", "two steps"),
        ("{output: number}", "does nothing", "prompt, complete"),
        ("{prompt: }", "does nothing", "prompt, complete"),
        ("hello", "must be a mapping", ""),
        ("{prompt: 12}", "must be text", "quotes"),
        ("{prompt: '{{ text'}", "unexpected end", "raw"),
        ("{prompt: '{{ text | uper }}'}", "unknown filter 'uper'", "'upper'"),
        ("{value: '[1, 2] | random'}", "ignores the run's seed", "`sample`"),
        ("{prompt: '{% include \"x\" %}'}", "cannot load other", ""),
        ("{prompt: '{% autoescape 1 %}{% endautoescape %}'}", "no autoescape", "escape"),
        (r"""{value: '"\ud83d"'}""", "surrogate", "character itself"),
        (r'{prompt: "\ud83d\ude00"}', "escape", "character itself"),
        (r'{value: 1, checks: ["a\0.py:C"]}', "null character", ""),
        ("{prompt: '{% for x in [1] %}{% endfor %}{{ x }}'}", "unknown name 'x'", ""),
        ("{prompt: '{{ item }}'}", "unknown name 'item'", "for_each"),
        ("{prompt: '{{ order.totl }}'}", "has no field 'totl'", "'total'"),
        ("{prompt: '{{ text.agreement }}'}", "has no field", "it is text"),
        ("{prompt: '{{ steps.first.txt }}'}", "has no 'txt'", "'text'"),
        ("{prompt: '{{ steps.frist.text }}'}", "unknown step", "'first'"),
        ("{value: '{{ text }}'}", "expected", "leave out {{ }}"),
        ("{value: hello}", "unknown name 'hello'", "fixed text"),
        ("{value: 1, when: text = 'a'}", "unexpected '='", "=="),
        ("{value: 1, temperature: 1}", "`temperature` is for prompt and complete", ""),
        ("{complete: hi, system: ho}", "`system` is for prompt steps", ""),
        ("{prompt: hi, output: numbr}", "unknown type 'numbr'", "'number'"),
        ("{prompt: hi, output: string}", "unknown type", "'text'"),
        ("{prompt: hi, output: [a, b]}", "one type of item", "a | b"),
        ("{prompt: hi, output: number | null}", "not types", "optional"),
        ("{prompt: hi, output: a | A}", "twice", "case"),
        ("{prompt: hi, output: json, output_schema: {}}", "not both", ""),
        ("{prompt: hi, output_schema: {type: nmber}}", "nmber", ""),
        ("{prompt: hi, samples: 0}", "'samples' must be greater than or equal to 1", ""),
        ("{prompt: hi, samples: many}", "'samples' must be a whole number", ""),
        ("{prompt: hi, samples: 5, temperature: 0}", "every sample is the same", "raise"),
        ("{prompt: hi, on_fail: retry}", "stop, flag or", "retry: N"),
        ("{prompt: hi, retry: {from: first}}", "does not depend on", ""),
        ("{prompt: hi, checks: [calculater]}", "unknown check", "'calculator'"),
        ("{prompt: hi, checks: [calculator: {repare: true}]}", "unknown key", "'repair'"),
        ("{prompt: hi, checks: [{calculator: , onfail: flag}]}", "unknown key", "'on_fail'"),
        ("{prompt: hi, checks: [agreement: 0.5]}", "judges a vote", "samples"),
        ("{prompt: hi, samples: 3, checks: [agreement: 60]}", "less than or equal to 1", ""),
        ("{prompt: hi, checks: [regex: '(']}", "not a valid pattern", ""),
        ("{prompt: hi, checks: [regex]}", "'pattern' is missing", ""),
        ('{prompt: hi, checks: [regex: "\\d"]}', "escape", "single quotes"),
        ('{prompt: hi, checks: [regex: "\\bx"]}', "control character", "single quotes"),
        ("{prompt: hi, checks: [oracle: {}]}", "one of: equals", ""),
        ("{prompt: hi, checks: [oracle: {equals: txt}]}", "unknown name 'txt'", "'text'"),
        ("{prompt: hi, checks: [schema: {$ref: 'http://localhost:1/s'}]}", "localhost:1", ""),
        ("{prompt: hi, examples: none.yaml}", "cannot read none.yaml", ""),
        ("{prompt: '{{ text }}', examples: [{txt: a, reply: b}]}", "has no 'text'", "reply"),
        ("{prompt: hi, examples: {from: [{reply: b}], n: 3}}", "there are 1", ""),
        ("{pipeline: ''}", "'pipeline' must", ""),
        ("{python: 'os:system'}", "unknown function", "file.py:function"),
        ("{python: '../elsewhere.py:f'}", "not one of the pipeline's own", "beside"),
    ],
)
def test_a_mistake_in_a_step(step, message, hint):
    (found,) = mistakes(f"""
        inputs: {{text: text, order: {{total: number}}}}
        steps:
          first: {{value: 1}}
          second: {step}
    """)
    assert found.line == 4
    assert message in found.message
    assert hint in found.hint


@pytest.mark.parametrize(
    "prompt", ["{{ text }}", "{{ text }} and more", "Look at: {{ text }}", "Order #{{ text }}"]
)
def test_an_unquoted_template_is_told_how_to_quote(prompt):
    (found,) = mistakes(f"inputs: {{text: text}}\nsteps:\n  a:\n    prompt: {prompt}")
    assert found.line == 4
    assert "quotes" in found.hint


def test_all_mistakes_are_reported_at_once_in_order():
    found = mistakes("""
        modle: starter
        inputs: {text: txt}
        steps:
          a: {prompt: "{{ nothing }}", samples: -1, checks: [regx: a]}
          b: {value: a + c, tempreature: 1}
        outputs: [a, z]
    """)
    assert [mistake.line for mistake in found] == [1, 2, 4, 4, 4, 5, 5, 6]


def test_a_cycle_is_listed():
    (found,) = mistakes(
        "steps:\n  a: {value: c}\n  b: {value: a}\n  c: {value: b}\n  d: {value: c}"
    )
    assert found.message.endswith("a -> c -> b -> a")


def test_a_step_cannot_need_itself():
    assert mistakes("steps:\n  a: {value: a + 1}")[0].message.endswith("a -> a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "there are no steps"),
        ("- a\n- b", "the file must be a mapping"),
        ("steps: [a]", "'steps' must be a mapping"),
        ("steps:\n  my-step: {value: 1}", "cannot be a name"),
        ("steps:\n  steps: {value: 1}", "cannot be a name"),
        ("inputs: {a: text}\nsteps:\n  a: {value: 1}", "both an input and a step"),
        ("inputs: {a: {type: number, default: x}}\nsteps:\n  b: {value: a}", "default is wrong"),
        ("inputs: {a: {type: text, defualt: x}}\nsteps:\n  b: {value: a}", "unknown key"),
        ("inputs: {a: {type: text, default: 3.10}}\nsteps:\n  b: {value: a}", "as a number"),
        ("steps:\n\ta: {value: 1}", "cannot start any token"),
        ("steps:\n  a: {value: 1}\n---\nsteps: {}", "one YAML document"),
        ("steps:\n  a: {value: !!python/object:os.system x}", "tag"),
        ("steps:\n  a: {value: \x00}", "does not allow this character"),
        ("steps:\n  a:\n    value: " + "[" * 500, "nested more than"),
        ("steps:\n  a:\n    value: '" + "(" * 5000 + "'", "nested too deeply"),
    ],
)
def test_a_mistake_in_the_file(text, message):
    assert message in mistakes(text)[0].message


def test_an_alias_bomb_is_refused():
    levels = [f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]" for n in range(1, 30)]
    assert "unfold" in mistakes("\n".join(["l0: &l0 [x]", *levels]))[0].message


def test_a_dict_that_holds_itself_is_a_mistake():
    source = {"steps": {}}
    source["steps"]["a"] = source
    with pytest.raises(chainflow.PipelineError, match="not plain data"):
        chainflow.load(source)


def test_a_mistake_in_a_dict_names_its_path():
    with pytest.raises(chainflow.PipelineError, match=r"steps\.a\.promt: unknown key"):
        chainflow.load({"steps": {"a": {"promt": "hi"}}})


def test_a_missing_file_suggests_a_bundled_name():
    with pytest.raises(chainflow.PipelineError, match="did you mean 'quickstart'"):
        chainflow.load("quikstart")


def test_mistakes_in_a_nested_pipeline_point_into_its_file(write):
    write("inner.yaml", "steps:\n  a: {value: nothing}")
    (found,) = mistakes("steps:\n  a: {pipeline: inner.yaml}")
    assert (found.file, found.line) == ("inner.yaml", 2)


def test_a_call_must_fit_the_nested_inputs(write):
    write("inner.yaml", "inputs: {text: text}\nsteps:\n  size: {value: text | length}")
    found = mistakes("""
        steps:
          a: {pipeline: inner.yaml}
          b: {pipeline: inner.yaml, with: {txt: 1}}
          c: {value: b.sise}
    """)
    assert [m.hint for m in found] == [
        "add `with: {text: ...}`",
        "did you mean 'text'?",
        "did you mean 'size'?",
    ]


def test_pipelines_cannot_call_each_other_in_a_circle(write):
    write("b.yaml", "steps:\n  a: {pipeline: a.yaml}")
    with pytest.raises(chainflow.PipelineError, match=r"a\.yaml -> b\.yaml -> a\.yaml"):
        chainflow.load(write("a.yaml", "steps:\n  b: {pipeline: b.yaml}"))


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def lookup(): pass", "defines no 'look_up'"),
        ("def look_up(:", "f.py:1:"),
        pytest.param("look_up = " + "-" * 100_000 + "1", "nested too deeply", id="deep"),
        ("def look_up(): pass\nimport no_such_module", "f.py:2: ModuleNotFoundError"),
        ("look_up = 3", "is not a function"),
    ],
)
def test_a_python_file_is_checked_at_load(write, code, message):
    write("f.py", code)
    assert message in mistakes("steps:\n  a: {python: f.py:look_up}")[0].message


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("```yaml\nsteps: {a: {value: 1}}\n```", "Markdown fence"),
        ("model:\xa0starter\nsteps: {a: {value: 1}}", "line 1 has a no-break space"),
    ],
)
def test_what_pasting_brings_along_is_named(text, hint):
    assert hint in mistakes(text)[0].hint


def test_the_list_of_mistakes_has_an_end():
    notice, *found = mistakes("steps:" + "".join(f"\n  s{n}: {{value: x}}" for n in range(150)))
    assert "first 100 mistakes" in notice.message
    assert len(found) == 100


def test_a_mistake_in_the_defaults_counts_once():
    steps = "".join(f"\n  s{n}: {{value: 1}}" for n in range(150))
    assert len(mistakes("defaults: {on_fail: {use: x}}\nsteps:" + steps)) == 1


def write_levels(write, levels, calls):
    write("0.yaml", "steps: {a: {value: 1}}")
    for level in range(1, levels + 1):
        steps = (f"\n  s{n}: {{pipeline: {level - 1}.yaml}}" for n in range(calls))
        write(f"{level}.yaml", "steps:" + "".join(steps))


def test_nested_pipelines_cannot_multiply_without_end(write):
    write_levels(write, 6, calls=10)
    assert "more than 100,000 steps" in mistakes("steps: {a: {pipeline: 6.yaml}}")[0].message


def test_a_pipeline_that_loaded_higher_up_still_counts_towards_the_depth(write):
    write_levels(write, 20, calls=1)
    (found,) = mistakes("steps: {a: {pipeline: 10.yaml}, b: {pipeline: 20.yaml}}")
    assert "nested more than 16 deep" in found.message


@pytest.mark.parametrize("step", ["pipeline: loop.py", "python: loop.py:f"])
def test_a_link_to_itself_cannot_be_read(write, step):
    Path("loop.py").symlink_to("loop.py")
    assert "cannot read loop.py" in mistakes(f"steps: {{a: {{{step}}}}}")[0].message
