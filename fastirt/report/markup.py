"""Construction of HTML elements. Every string that is not `Markup` is escaped."""

from markupsafe import Markup, escape

VOID_ELEMENTS = ("link", "meta")


def create_element(name: str, /, *children: str, **attributes: object) -> Markup:
    """Return the element `name`, with `children` and the values of `attributes` escaped.

    The keyword `class_` gives the attribute `class`, and `aria_label` gives `aria-label`.
    Attributes whose value is "" are omitted.
    """
    start_tag = name + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value != ""
    )
    if name in VOID_ELEMENTS:
        return Markup(f"<{start_tag}>")
    return Markup(f"<{start_tag}>{''.join(map(escape, children))}</{name}>")


def join_lines(*elements: Markup) -> Markup:
    """Put each of `elements` on its own line."""
    return Markup("\n".join(["", *elements, ""]))


def create_paragraph(text: str) -> Markup:
    """Return `text` as a paragraph, with spans between backticks as code."""
    spans = enumerate(text.split("`"))
    return create_element(
        "p", *(create_element("code", span) if index % 2 else span for index, span in spans)
    )
