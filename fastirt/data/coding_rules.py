"""The rules that converted raw codes to item scores, which a run stores for later scoring."""

from dataclasses import replace
from typing import Any, NamedTuple

from fastirt.data.labels import normalize_code
from fastirt.options.data import DataOptions
from fastirt.options.parsing import parse_list_option


class CodingRules(NamedTuple):
    """The data options that determine item scores. They contain nothing about any person.

    Category labels and reverse scoring are not included, because they are stored with the items.

    Attributes
    ----------
    key
        For each keyed item, the score of every valid option. None without a key.
    missing, wrong
        The codes of ``--missing`` and ``--wrong``. ``blank`` among them is the rule for omissions.
    recode
        The values of ``--recode``.
    not_reached
        The value of ``--not-reached``.
    """

    key: dict[str, dict[str, int]] | None = None
    missing: tuple[str, ...] = ()
    wrong: tuple[str, ...] = ()
    recode: tuple[str, ...] = ()
    not_reached: str | None = None

    def to_json(self) -> str:
        """Serialize the rules as a JSON object."""
        import json

        return json.dumps(self._asdict())

    @classmethod
    def from_json(cls, text: str) -> CodingRules:
        """Parse the result of `to_json`. Raises ValueError if `text` has another structure."""
        import json

        try:
            values: dict[str, Any] = json.loads(text)
            key = values["key"]
            if key is not None:
                key = {
                    item: {option: int(score) for option, score in scores.items()}
                    for item, scores in key.items()
                }
            return cls(
                key=key,
                missing=tuple(map(str, values["missing"])),
                wrong=tuple(map(str, values["wrong"])),
                recode=tuple(map(str, values["recode"])),
                not_reached=values["not_reached"],
            )
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError(f"invalid coding rules: {error!r}") from None

    def format_summary(self) -> str:
        """List the rules for a message, as in "the key, --wrong blank"."""
        from fastirt.utils.formatting import format_shell_argument

        descriptions = [] if self.key is None else ["the key"]
        for flag, codes in (("--missing", self.missing), ("--wrong", self.wrong)):
            if codes:
                descriptions.append(f"{flag} {format_shell_argument(codes)}")
        descriptions += [f"--recode {rule!r}" for rule in self.recode]
        if self.not_reached is not None:
            descriptions.append(f"--not-reached {self.not_reached}")
        return ", ".join(descriptions)


def merge_coding_rules(options: DataOptions, rules: CodingRules | None) -> DataOptions:
    """Return `options` completed by the stored `rules`. What `options` specify takes precedence.

    The codes of --missing and --wrong are merged one by one.
    """
    if rules is None:
        return options
    missing_codes = parse_list_option(options.missing)
    wrong_codes = parse_list_option(options.wrong)
    explicit_texts = (*missing_codes, *wrong_codes, *parse_list_option(options.categories))
    explicit_codes = {normalize_code(text) or "blank" for text in explicit_texts}

    def select_inherited(codes: tuple[str, ...]) -> list[str]:
        return [code for code in codes if (normalize_code(code) or "blank") not in explicit_codes]

    return replace(
        options,
        key=rules.key if options.key is None else options.key,
        missing=(*missing_codes, *select_inherited(rules.missing)),
        wrong=(*wrong_codes, *select_inherited(rules.wrong)),
        recode=(*rules.recode, *(options.recode or ())),  # a later rule overrides an earlier one
        not_reached=options.not_reached or rules.not_reached,
    )
