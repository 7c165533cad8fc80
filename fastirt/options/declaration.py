"""How an option is declared: one dataclass field with its type, default and help.

    @define_options(Heading.SAMPLING)
    class ChainOptions(Options):
        thin: Annotated[int, Option("Keep every Nth iteration.", minimum=1)] = 1

The field is validated here. `fastirt.options.signatures` generates its Python keyword and its
docstring entry, and `fastirt.cli.options` generates its Click option.
"""

from annotationlib import get_annotations
from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields
from enum import StrEnum
from functools import cache
from numbers import Integral
from types import NoneType
from typing import (
    Annotated,
    Any,
    ClassVar,
    NamedTuple,
    Self,
    TypeAliasType,
    dataclass_transform,
    get_args,
    get_origin,
)

from fastirt.errors import InputError
from fastirt.option_names import BOOLEAN_KEYWORDS
from fastirt.options.type_checks import list_member_classes, validate_type

MAX_STORED_INTEGER = 2**63 - 1


class Heading(StrEnum):
    """The sections of `--help`, in display order. Python keywords follow the same order."""

    FILES = "Files"
    ITEMS = "Items"
    PERSONS = "Persons"
    SCORES = "Scores"
    STATISTICS = "Statistics"
    SURVEY_DESIGN = "Sampling design"
    RUN_SOURCE = "If SOURCE is a run"
    DATA = "Reading DATA"
    SAMPLING = "MCMC sampling"
    SCORE_DRAWS = "For --out NAME.h5"
    GENERAL = "Options"


class Option(NamedTuple):
    """The metadata of an option, attached to its field with `typing.Annotated`.

    Parameters
    ----------
    help : str
        The description in `--help` and in the docstring.
    metavar : str, optional
        The value's placeholder in `--help`. Integers default to N.
    implicit_default : str, optional
        What applies when the option is unset, such as "all cores".
    default_note : str, optional
        A clause that follows the default value, such as "which means gibbs".
    python_help : str, optional
        Replaces `help` and `implicit_default` in the docstring, where Python behaves differently.
    minimum : int, optional
        The minimum value of an integer option.
    maximum : float, optional
        The maximum value of an option with a `minimum`.
    choices : tuple of str, optional
        The allowed strings; with `minimum`, those allowed besides integers.
    type_description : str, optional
        Replaces the generated description of the expected type in an error message.
    is_type_checked : bool, default True
        False if the code that reads the value validates it.
    is_repeatable : bool, default False
        Whether the flag may occur several times on the command line.
    has_flag : bool, default True
        False for a positional argument of the command, or a keyword that exists only in Python.
    """

    help: str
    metavar: str | None = None
    implicit_default: str = ""
    default_note: str = ""
    python_help: str = ""
    minimum: int | None = None
    maximum: float = MAX_STORED_INTEGER
    choices: tuple[str, ...] = ()
    type_description: str = ""
    is_type_checked: bool = True
    is_repeatable: bool = False
    has_flag: bool = True


class Declaration(NamedTuple):
    """Everything that one field of an options class declares.

    Parameters
    ----------
    name : str
        The field's name, which is also the Python keyword.
    annotation : object
        The field's type, without its `Option`.
    default : object
        The default value, or `dataclasses.MISSING` if the field is required.
    is_positional : bool
        Whether Python also accepts the value by position.
    option : Option
        The help and the constraints.
    heading : Heading
        The section of `--help`.
    """

    name: str
    annotation: Any
    default: Any
    is_positional: bool
    option: Option
    heading: Heading


class Options:
    """Base class of the options classes. An instance validates its fields when it is created."""

    HEADING: ClassVar[Heading]
    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    @classmethod
    @cache
    def get_declarations(cls) -> Mapping[str, Declaration]:
        """Return the fields' declarations by name, in the order of their headings.

        A subclass may declare a field again with another default, type or `Option`. The field keeps
        its heading, and also its `Option` unless the subclass gives one.
        """
        members = {member.name: member for member in fields(cls)}
        declarations: dict[str, Declaration] = {}
        for base in reversed(cls.__mro__):
            for name, annotation in get_annotations(base).items():
                if name in members:
                    inherited = declarations.get(name)
                    declarations[name] = _create_declaration(
                        members[name], annotation, base, inherited
                    )
        BOOLEAN_KEYWORDS.update(
            name for name, declaration in declarations.items() if declaration.annotation is bool
        )
        headings = list(Heading)
        return dict(sorted(declarations.items(), key=lambda pair: headings.index(pair[1].heading)))

    @classmethod
    def from_arguments(cls, **arguments: Any) -> Self:
        """Create an instance from a user's `arguments`, raising `InputError` for an unknown one."""
        declarations = cls.get_declarations()
        for name in arguments:
            if name not in declarations:
                raise InputError(f"There is no option {name!r}.")
        return cls(**arguments)

    def __post_init__(self) -> None:
        for name, declaration in self.get_declarations().items():
            value = getattr(self, name)
            if value is not declaration.default:
                object.__setattr__(self, name, _parse_value(declaration, value))

    def get_values(self, options_class: type[Options]) -> dict[str, Any]:
        """Return the values of the fields that `options_class` also has, in its field order."""
        declarations = self.get_declarations()
        names = [member.name for member in fields(options_class)]
        return {name: getattr(self, name) for name in names if name in declarations}


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
def define_options[Class: type[Options]](
    heading: Heading = Heading.GENERAL,
) -> Callable[[Class], Class]:
    """Return a decorator that makes an `Options` subclass a frozen, keyword-only dataclass.

    `--help` lists the fields that the class introduces under `heading`.
    """

    def create_dataclass(options_class: Class) -> Class:
        options_class.HEADING = heading
        # As in `define_record`, only mypy enforces that the class is frozen.
        dataclass(options_class, kw_only=True, eq=False, repr=False, match_args=False)
        return options_class

    return create_dataclass


def format_flag(name: str) -> str:
    """Return the command-line flag of the keyword `name`, such as "--max-iter"."""
    return "--" + name.replace("_", "-")


def _create_declaration(
    member: Field[Any],
    annotation: Any,
    declaring_class: type[Options],
    inherited: Declaration | None,
) -> Declaration:
    expanded = annotation.__value__ if isinstance(annotation, TypeAliasType) else annotation
    if get_origin(expanded) is Annotated:
        annotation, option = get_args(expanded)
    elif inherited is not None:
        option = inherited.option
    else:
        field_name = f"{declaring_class.__name__}.{member.name}"
        raise TypeError(f"{field_name} is not annotated with an Option.")
    return Declaration(
        name=member.name,
        annotation=annotation,
        default=member.default,
        is_positional=not member.kw_only,
        option=option,
        heading=declaring_class.HEADING if inherited is None else inherited.heading,
    )


def _parse_value(declaration: Declaration, value: object) -> object:
    """Validate `value` against `declaration`, and return it with NumPy integers converted."""
    option = declaration.option
    flag = format_flag(declaration.name)
    if value is None and NoneType in list_member_classes(declaration.annotation):
        return None
    if isinstance(value, str) and value in option.choices:
        return value
    if option.minimum is not None:
        if isinstance(value, Integral) and option.minimum <= int(value) <= option.maximum:
            return int(value)
        bounds = f"of at least {option.minimum}"
        if option.maximum < MAX_STORED_INTEGER:
            bounds = f"from {option.minimum} to {option.maximum:,}"
        expected = ", or ".join([f"a whole number {bounds}", *option.choices])
        raise InputError(f"{flag} is {value!r}; it must be {expected}.")
    if option.choices:
        raise InputError(f"{flag} is {value!r}; choose from {', '.join(option.choices)}.")
    if option.is_type_checked:
        validate_type(declaration.name, value, declaration.annotation, option.type_description)
    return value
