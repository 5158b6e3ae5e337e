"""Converts a command's help to man(7) markup."""

from __future__ import annotations

import itertools
import re

from help_text import Command, Option


def escaped(text: str) -> str:
    for character, markup in ("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"):
        text = text.replace(character, markup)
    return re.sub(r"^\.", r"\\&.", text.replace("~", r"\(ti"), flags=re.MULTILINE)


def page_name(command: Command) -> str:
    return "-".join(command.words)


def reference(command: Command) -> str:
    return rf"\fB{escaped(page_name(command))}\fR(1)"


def as_typed(text: str) -> list[str]:
    return [".nf", *(escaped(line) for line in text.splitlines() if line), ".fi"]


def prose(text: str) -> list[str]:
    """Indented lines are a table, and keep their layout."""
    lines = []
    for paragraph in filter(None, text.split("\n\n")):
        lines.append(".PP")
        for is_table, run in itertools.groupby(paragraph.splitlines(), lambda x: x[:1] == " "):
            block = "\n".join(run)
            lines += as_typed(block) if is_table else [escaped(block)]
    return lines


def option_entry(option: Option) -> list[str]:
    names = ", ".join(rf"\fB{escaped(spelling)}\fR" for spelling in option.spellings)
    value = rf"\fI{escaped(option.value)}\fR"
    if option.value:
        names += f"[={value}]" if option.value_is_optional else f" {value}"
    return [".TP", names, escaped(option.help)]


def man_page(command: Command, program: Command, version: str) -> str:
    name = escaped(page_name(command))
    relatives = [x for x in program.family() if x.words == command.words[:-1]]
    sections = {
        "NAME": [rf"{name} \- {escaped(command.summary)}"],
        "SYNOPSIS": [escaped(command.usage)],
        "COMMANDS": [x for v in command.verbs for x in (".TP", reference(v), escaped(v.summary))],
        "OPTIONS": [line for option in command.options for line in option_entry(option)],
        "NOTES": prose(command.details)[1:],
        "EXAMPLES": as_typed(command.examples),
        "SEE ALSO": [
            *(f"{reference(relative)}." for relative in relatives),
            r"The whole manual is installed in \fIshare/doc/ergtrace/docs/\fR.",
        ],
    }
    lines = [f'.TH {name.upper()} 1 "" "{version}"']
    for heading, body in sections.items():
        lines += [f".SH {heading}", *body] if body else []
    return "\n".join(lines) + "\n"
