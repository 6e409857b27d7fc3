"""The Gradio page. Its script, `templates/page.js`, requests the results, since Gradio cannot abort a request."""

import json
from importlib.resources import files

import gradio
from fastapi import FastAPI

from ..data.highlighting import get_text_direction
from ..data.samples import get_sample_examples
from ..model.labels import split_label
from ..model.markup import TAG_SYNTAX_EXAMPLE, write_markup
from .rendering import render_template
from .service import MAX_CHARACTERS, Service

EXAMPLE_COUNT = 3
# The sample sentences have only common nouns, and most extraction models find names.
NAMED_ENTITY_EXAMPLE = "Marie Curie lived in Paris and worked for the Radium Institute."
_TEMPLATE_DIRECTORY = files(__package__) / "templates"


def mount_page(app: FastAPI, service: Service) -> None:
    """Add the page to `app`, at `/`."""
    gradio.mount_gradio_app(
        app,
        _create_blocks(service),
        "/",
        # The default fonts come from Google.
        theme=gradio.themes.Default(
            primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
        ),
        css=(_TEMPLATE_DIRECTORY / "page.css").read_text("utf-8"),
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        mcp_server=False,
        enable_monitoring=False,
        show_error=False,
    )


def _create_blocks(service: Service) -> gradio.Blocks:
    config = service.config
    directed_labels = [label for label in config.labels if split_label(label)[1] == "(e2,e1)"]
    values = {
        "config": config,
        "reads_plain_text": service.plain_text_error is None,
        "tag_example": TAG_SYNTAX_EXAMPLE,
        "directed_relation": split_label(directed_labels[0])[0] if directed_labels else None,
        "max_characters": MAX_CHARACTERS,
    }
    with gradio.Blocks(title="Indicator BERT", analytics_enabled=False) as blocks:
        gradio.HTML(render_template("introduction.html", **values), apply_default_css=False)
        text_box = gradio.Textbox(label="Text", elem_id="text", autofocus=True, max_lines=12)
        submit_button = gradio.Button("Find relations", variant="primary", elem_id="submit")
        gradio.on([text_box.submit, submit_button.click], None, text_box, js="text => relationPage.submitText(text)")
        text_box.change(None, text_box, js="text => relationPage.handleChange(text)")
        with gradio.Row(elem_id="examples"):
            for text, direction in _select_examples(service):
                # The script submits the example, and its return value fills the box.
                script = f"() => {{ const text = {json.dumps(text)}; relationPage.submitText(text); return text; }}"
                gradio.Button(text, size="sm", elem_classes=direction).click(None, None, text_box, js=script)
        gradio.HTML(
            render_template("output.html", **values),
            js_on_load=(_TEMPLATE_DIRECTORY / "page.js").read_text("utf-8"),
            apply_default_css=False,
        )
    return blocks


def _select_examples(service: Service) -> list[tuple[str, str]]:
    """Return the example texts that this server accepts, each with its direction."""
    sample = get_sample_examples(service.config)
    sample = sample[:: len(sample) // EXAMPLE_COUNT][:EXAMPLE_COUNT]
    if service.config.task == "extraction":
        texts = [example.text for example in sample]
        if service.config.language == "en":
            texts[0] = NAMED_ENTITY_EXAMPLE
    else:
        texts = [write_markup(example) for example in sample]
        if service.plain_text_error is None:
            texts[-1] = sample[-1].text
    return [(text, get_text_direction(example.text)) for text, example in zip(texts, sample, strict=True)]
