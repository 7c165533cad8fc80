"""The layouts in which survey and course platforms export responses. Patterns match whole texts."""

import re
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple


class RowRule(NamedTuple):
    """Rows that are not persons' responses.

    Attributes
    ----------
    description
        What such a row is, as a singular noun phrase.
    column_pattern, text_pattern
        Such a row has a cell that matches `text_pattern` in a column that matches `column_pattern`.
    is_person
        Whether such a row belongs to a person, so that leaving it out deserves a warning.
    """

    description: str
    column_pattern: str
    text_pattern: str
    is_person: bool = False


class ExportFormat(NamedTuple):
    """One platform's layout.

    Attributes
    ----------
    name
        The name of the platform.
    matches_header
        Whether a header, which has at least two names, is of this layout.
    id_patterns
        The columns that may identify persons, the best first. The first without blanks is used.
    metadata_pattern
        The columns that are not items.
    excluded_rows
        The extra header rows, the summary rows and the other rows that are left out.
    question_layout
        How the columns of questions are recognized, if by more than `metadata_pattern`.
    """

    name: str
    matches_header: Callable[[Sequence[str]], bool]
    id_patterns: tuple[str, ...]
    metadata_pattern: str
    excluded_rows: tuple[RowRule, ...] = ()
    question_layout: Literal["import_ids", "marks", "mark_after", "mark_suffix"] | None = None

    def find_full_columns(self, header: Sequence[str]) -> list[int]:
        """Return the columns of `header` whose every text is needed."""
        patterns = [*self.id_patterns, *(rule.column_pattern for rule in self.excluded_rows)]
        return find_matching_columns(header, "|".join(patterns))


def find_matching_columns(header: Sequence[str], pattern: str) -> list[int]:
    """Return the indices of the names in `header` that match `pattern`."""
    expression = re.compile(pattern, re.DOTALL)
    return [column for column, name in enumerate(header) if expression.fullmatch(name)]


MOODLE_QUESTION_PATTERN = r"Q\. ?\S+ /([0-9]+(?:[.,][0-9]+)?)"  # group 1 is the maximum mark
_MOODLE_GRADE_PATTERN = r"Grade/[0-9.,]+"
_MAX_METADATA_COLUMNS = 40  # that precede the questions

EXPORT_FORMATS = (
    ExportFormat(
        name="Qualtrics",
        matches_header=lambda header: (
            "ResponseId" in (names := header[:_MAX_METADATA_COLUMNS])
            and ("StartDate" in names or "RecordedDate" in names)
        ),
        id_patterns=("ResponseId",),
        metadata_pattern=(
            r"(Start|End|Recorded)Date|Status|IPAddress|Progress|Duration.*seconds.?|Finished"
            r"|Recipient(LastName|FirstName|Email)|External(Data)?Reference|UserLanguage"
            r"|Location(Latitude|Longitude)|DistributionChannel|.+_TEXT|.+_DO(_.+)?"
            r"|Q_(Recaptcha|RelevantID|BallotBox|Duplicate|TotalDuration|URL|DataPolicy).*"
            r"|.+_(First.Click|Last.Click|Page.Submit|Click.Count)"
        ),
        excluded_rows=(
            RowRule("extra header row", "ResponseId", r'Response ID|\{"ImportId".*'),
            RowRule(
                "preview or test response",
                "Status|DistributionChannel",
                "1|2|Survey (Preview|Test)|preview|test",
                is_person=True,
            ),
        ),
        question_layout="import_ids",
    ),
    ExportFormat(
        name="Moodle",
        matches_header=lambda header: any(
            name.startswith("Q.") and re.fullmatch(MOODLE_QUESTION_PATTERN, name)
            for name in header[:_MAX_METADATA_COLUMNS]
        ),
        id_patterns=("Email address", "Username", "ID number"),
        metadata_pattern=f"(?!{MOODLE_QUESTION_PATTERN}$).*",
        excluded_rows=(
            RowRule("row of averages", "Last name|Surname", "(Overall|Group) average"),
            RowRule("unfinished attempt", _MOODLE_GRADE_PATTERN, "-", is_person=True),
        ),
        question_layout="marks",
    ),
    ExportFormat(
        name="Canvas",
        matches_header=lambda header: list(header[-3:]) == ["n correct", "n incorrect", "score"],
        id_patterns=("id", "sis_id"),
        metadata_pattern=(
            "name|id|sis_id|root_account|section(_id|_sis_id)?|submitted|attempt|n (in)?correct"
            "|score"
        ),
        question_layout="mark_after",
    ),
    ExportFormat(
        name="Google Forms",
        matches_header=lambda header: header[0] == "Timestamp",
        id_patterns=("Email [Aa]ddress", "Username"),
        metadata_pattern=r"Timestamp|Email [Aa]ddress|Username|Total score|Score|.* \[Feedback\]",
        question_layout="mark_suffix",
    ),
    ExportFormat(
        name="REDCap",
        matches_header=lambda header: (
            header[1].startswith("redcap_")
            or (header[0] == "record_id" and any(name.endswith("_complete") for name in header))
            or (header[0] == "Record ID" and "Complete?" in header)
        ),
        id_patterns=("record_id|Record ID", "(study|participant|subject)_id"),
        metadata_pattern=(
            r"redcap_.+|.+_complete|.+_timestamp|Complete\?(\.[0-9]+)?|Event Name"
            r"|Repeat Inst(rument|ance)|Data Access Group|Survey (Identifier|Timestamp)"
        ),
    ),
)


def find_export_format(header: Sequence[str]) -> ExportFormat | None:
    """Return the format that has `header`, if any."""
    if len(header) < 2:
        return None
    return next((entry for entry in EXPORT_FORMATS if entry.matches_header(header)), None)
