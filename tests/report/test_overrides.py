"""A study's logo and templates change how the report looks, and can do nothing else."""

from base64 import b64encode

import pytest

from jmreport import InputError
from jmreport.errors import RefusalError
from jmreport.report.logo import logo_uri
from jmreport.report.pdf import typeset
from tests.report import examples
from tests.report.examples import png, report, results, wording

SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 9 3">{}</svg>'
FETCHING_SVG = b64encode(SVG.format('<image href="other.png"/>').encode()).decode()


def refusal(source, name="report.html", found=None):
    with pytest.raises(InputError) as raised:
        report(found or results(), templates={name: source}).html()
    return str(raised.value)


def test_a_template_can_add_to_the_built_in_one_and_the_report_says_that_it_did():
    source = '{% include "built-in/data.html" %}<p>{{ data.subjects | counted("knee") }}.</p>'
    text = wording(results(), templates={"data.html": source})
    assert "The analysis has 4 subjects" in text
    assert "4 knees." in text
    assert "The study’s own templates replaced data.html" in text


@pytest.mark.parametrize(
    "expression",
    [
        "study.__class__",
        "study.parse_file('notes.txt')",
        "study['parse_file']",
        "study | attr('model_copy')",
        "[study] | map(attribute='parse_file') | join",
        "'{0.parse_file}'.format(study)",
        "draw.panel",
        "draw.scatter.__globals__",
        "(deletions[0] | view).leading.shown.tofile('written')",
        "(deletions[0] | view).leading.shown[0].dump('written')",
        "(deletions | map('view')).gi_frame",
        "[namespace(label=study)] | in_order_of_appearance('parse_file')",
        "cycler.__init__",
    ],
)
def test_a_template_reaches_data_and_nothing_that_reads_writes_or_runs(
    expression, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    found = results(deletions=(examples.deletion(),))
    message = refusal(f"\n{{{{ {expression} }}}}", found=found)
    assert message.startswith("report.html, line 2: The study's templates failed")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["{folder}/notes.txt", "notes.txt", "../pyproject.toml"])
def test_an_include_finds_templates_and_no_file(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("private")
    assert "TemplateNotFound" in refusal(f'{{% include "{name.format(folder=tmp_path)}" %}}')


@pytest.mark.parametrize(
    "source",
    [
        "<script>1</script>",
        "{{ '<scr' | safe }}{{ 'ipt>1' | safe }}",
        '<img src="notes.png">',
        '<img src="data:image/png;base64," onerror="1">',
        f'<img src="data:image/svg+xml;base64,{FETCHING_SVG}">',
        '<a href="notes.txt" rel="attachment">x</a>',
        '<a href="javascript:1">x</a>',
        '<meta http-equiv="refresh" content="0; url=notes.html">',
        '<link rel="stylesheet" href="notes.css">',
        '<iframe srcdoc="x"></iframe>',
        "<style>p { color: red }</style>",
        '<p style="background: u&#114;l(notes.png)">',
        '<!--><img src="notes.png">-->',
        '<img alt="',
        "{% do presentation.templates.clear() %}<script>1</script>",
    ],
)
def test_markup_that_could_run_or_fetch_is_refused(source):
    assert refusal(source).startswith("report.templates: ")


@pytest.mark.parametrize(
    "rule",
    [
        "p { background: URL( 'notes.png') }",
        r"p { background: \75rl(notes.png) }",
        "p { background: image-set('notes.png' 1x) }",
        "@import 'notes.css';",
        "</style><script>1</script>",
    ],
)
def test_a_style_that_could_fetch_is_refused(rule):
    assert "is not allowed" in refusal(rule, "style/custom.css")


@pytest.mark.parametrize(
    ("name", "source", "earlier"),
    [
        ("model.html", '{% import "checks/parts.html" as p %}{{ p.to_try(checks) }}', False),
        ("shared/words.html", "{% macro family(name) %}{% endmacro %}", False),
        ("model.html", "{{ fit.estimates[0].gone }}", True),
    ],
)
def test_a_template_of_another_release_is_skipped_and_named(name, source, earlier, caplog):
    templates = {name: source, "sign_off.html": "Ours."}
    text = wording(results(), templates=templates, sign_off={"A": None}, of_another_release=earlier)
    assert f"could not use the study’s own {name}, so" in text
    assert "Ours." in text
    assert [message.split(",")[0] for message in caplog.messages] == [
        f"Skipped the template {name}"
    ]


def test_the_frame_cannot_be_replaced():
    assert "is not a template that a study can replace" in refusal("x", "frame.html")


@pytest.mark.parametrize("markup", ['<img src="{}">', '<a href="{}">x</a>'])
def test_the_typesetter_follows_no_address_even_in_a_page_that_was_not_vetted(markup, tmp_path):
    (file := tmp_path / "notes.png").write_bytes(png())
    with pytest.raises(InputError, match="outside the report"):
        typeset(markup.format(file.as_uri()), examples.PROVENANCE.started)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (png(), "png"),
        (png(mode="RGB", kind="JPEG"), "jpeg"),
        (b'<?xml version="1.0"?>' + SVG.format('<path fill="url(#g)"/>').encode(), "svg+xml"),
    ],
    ids=["png", "jpeg", "svg"],
)
def test_a_logo_is_known_by_its_content(content, kind):
    assert logo_uri(content).startswith(f"data:image/{kind};base64,")


BAD_LOGOS = {
    "The address": SVG.format('<image href="notes.png"/>'),
    "element 'script'": SVG.format("<script>1</script>"),
    "element 'foreignObject'": SVG.format("<foreignObject/>"),
    "attribute 'onload'": SVG.format('<g onload="1"/>'),
    "@import": SVG.format("<style>@import 'notes.css';</style>"),
    "style 'url": SVG.format('<path fill="url(notes.svg#g)"/>'),
    "entity": '<!DOCTYPE svg [<!ENTITY x SYSTEM "notes.txt">]>' + SVG.format("&x;"),
    "instruction": '<?xml-stylesheet href="notes.css"?>' + SVG.format(""),
    "not an SVG": "<html></html>",
    "not a whole": png((500, 500))[:60],
    "PNG, JPEG or SVG": "id,age\n1,60\n",
    "4,000 pixels": png((4_001, 1)),
    "CMYK": png(mode="CMYK", kind="JPEG"),
}


@pytest.mark.parametrize("cause", BAD_LOGOS)
def test_a_logo_that_is_not_a_plain_image_is_refused(cause):
    content = BAD_LOGOS[cause]
    with pytest.raises(RefusalError) as raised:
        logo_uri(content if isinstance(content, bytes) else content.encode())
    assert cause in raised.value.cause
