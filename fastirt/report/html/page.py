"""The report as one HTML page, with no script and no external resource."""

from pathlib import Path

from markupsafe import Markup

from fastirt.analysis.posterior import Posterior
from fastirt.errors import InputError
from fastirt.report.anonymization import anonymize_posterior, has_public_data
from fastirt.report.charts.spec import Chart
from fastirt.report.charts.svg_backend import render_svg
from fastirt.report.console import format_family_counts
from fastirt.report.context import ReportContext
from fastirt.report.html.overview import OverviewEntry, generate_overview
from fastirt.report.html.sections import Content, Section, build_sections
from fastirt.report.markup import create_element, create_paragraph, join_lines
from fastirt.report.population_summary import format_population_paragraphs
from fastirt.utils.formatting import format_count
from fastirt.utils.output_paths import FilePath, OutputTarget, is_input_file, open_atomic_output
from fastirt.utils.threads import create_thread_pool
from fastirt.version import VERSION

CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"


def write_report(
    posterior: Posterior, output_path: FilePath, overwrite: bool = False, *, show_ids: bool = False
) -> None:
    """Write the report on `posterior` to `output_path`, which may exist only if `overwrite`.

    Unless `show_ids` is true, the report names no person and no file.
    """
    if is_input_file(output_path, [posterior.run_file.path]):
        raise InputError(f"{output_path} is the run itself; give the report another name.")
    OutputTarget(output_path, overwrite).validate()
    has_pseudonyms = not (show_ids or has_public_data(posterior))
    reported_posterior = posterior if show_ids else anonymize_posterior(posterior)
    with create_thread_pool() as parallel_map:
        context = ReportContext(reported_posterior, parallel_map, has_pseudonyms=has_pseudonyms)
        page = _render_page(context)
    permission_limit = posterior.run_file.permission_limit
    with open_atomic_output(output_path, overwrite, permission_limit) as temporary_path:
        temporary_path.write_text(f"<!doctype html>\n{page}\n", encoding="utf-8", errors="replace")


def _render_page(context: ReportContext) -> Markup:
    title = context.posterior.title
    overview = join_lines(*map(_render_overview_entry, generate_overview(context)))
    sections = build_sections(context)
    links = (create_element("a", entry.title, href=f"#{entry.element_id}") for entry in sections)
    main = join_lines(
        create_element("ul", overview, id="overview"),
        create_element("nav", *links),
        *map(_render_section, sections),
    )
    subtitle = create_element("p", _format_subtitle(context))
    body = join_lines(
        create_element("header", create_element("h1", title), subtitle),
        create_element("main", main),
        create_element("footer", f"Made by fastirt {VERSION}."),
    )
    document = join_lines(_render_head(title), create_element("body", body))
    return create_element("html", document, lang="en")


def _render_head(title: str) -> Markup:
    style_sheet = Markup(Path(__file__).with_name("page.css").read_text(encoding="utf-8"))
    elements = join_lines(
        create_element("meta", charset="utf-8"),
        create_element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        create_element(
            "meta", http_equiv="Content-Security-Policy", content=CONTENT_SECURITY_POLICY
        ),
        # Without an icon, a browser requests one from the server.
        create_element("link", rel="icon", href="data:,"),
        create_element("title", title),
        create_element("style", style_sheet),
    )
    return create_element("head", elements)


def _render_overview_entry(entry: OverviewEntry) -> Markup:
    headline = create_element("b", entry.headline)
    return create_element("li", headline, f" {entry.detail}", class_=entry.severity)


def _render_section(section: Section) -> Markup:
    heading = create_element("h2", section.title)
    elements = join_lines(heading, *map(_render_content, section.contents))
    return create_element("section", elements, id=section.element_id)


def _render_content(content: Content) -> Markup:
    if isinstance(content, Chart):
        return render_svg(content)
    return content if isinstance(content, Markup) else create_paragraph(content)


def _format_subtitle(context: ReportContext) -> str:
    run_file = context.posterior.run_file
    noun = "item" if context.posterior.estimates_items else "fixed item"
    persons = format_count(run_file.person_count, "person")
    items = format_count(context.bank.item_count, noun)
    text = f"{persons}, {items} ({format_family_counts(context.bank.families)})."
    if run_file.attrs.get("standardised"):
        text += " Theta is standardized to mean 0 and sd 1 among these persons."
    sentences = [text, *format_population_paragraphs(context.posterior)]
    if context.has_pseudonyms:
        sentences.append(
            "Persons are numbered at random; --show-ids makes a report with their IDs."
        )
    return " ".join(sentences)
