"""Completion of verbs and options in bash, zsh and fish. Any other word completes as a path."""

from __future__ import annotations

import re
import shlex

from help_text import Command, Option

BASH = """\
# Made from `ergtrace --help`.
_ergtrace_describe() {
    case $1 in
@CASES@
    *) return 1 ;;
    esac
}

_ergtrace() {
    local command=ergtrace verbs options valued runs_program choices i word
    local current=${COMP_WORDS[COMP_CWORD]} option=
    _ergtrace_describe "$command"
    for ((i = 1; i < COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $option ]]; then
            [[ $word == = ]] || option=
        elif [[ $word == -- && $runs_program ]]; then
            if declare -F _command_offset >/dev/null; then
                _command_offset $((i + 1))
            elif ((i + 1 == COMP_CWORD)); then
                mapfile -t COMPREPLY < <(compgen -c -- "$current")
            fi
            return
        elif [[ " $valued " == *" $word "* ]]; then
            option=$word
        elif [[ " $verbs " == *" $word "* ]]; then
            command+=" $word"
            _ergtrace_describe "$command"
        fi
    done
    if [[ $option ]]; then
        _ergtrace_describe "$command $option" || return 0
        current=${current#=}
    elif [[ $current == -* ]]; then
        choices=$options
    else
        choices=$verbs
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -o default -F _ergtrace ergtrace
"""

FISH = """\
# Made from `ergtrace --help`.
function __ergtrace_is --description 'Whether these are all the verbs so far'
    set -l verbs
    for word in (commandline -opc)[2..]
        test "$word" = --; and return 1
        contains -- (string join ' ' -- $verbs $word) @COMMANDS@; and set -a verbs $word
    end
    test "$verbs" = "$argv"
end

function __ergtrace_program
    set -l words (commandline -opc)
    set -l dashes (contains -i -- -- $words); or return
    set -e words[1..$dashes]
    complete -C (string join ' ' -- (string escape -- $words) (commandline -ct))
end

complete -c ergtrace -n 'contains -- -- (commandline -opc)' -x -a '(__ergtrace_program)'
"""


def bash_cases(command: Command) -> list[str]:
    key = " ".join(command.words)
    variables = {
        "verbs": [verb.words[-1] for verb in command.verbs],
        "options": [option.name for option in command.options],
        "valued": [x for o in command.options if o.takes_next_word for x in o.spellings],
        "runs_program": ["yes"] if command.runs_program else [],
    }
    settings = " ".join(f"{name}='{' '.join(words)}'" for name, words in variables.items())
    return [f"    '{key}') {settings} ;;"] + [
        f"    '{key} {spelling}') choices='{' '.join(option.choices)}' ;;"
        for option in command.options
        for spelling in option.spellings
        if option.choices
    ]


def bash(program: Command) -> str:
    return BASH.replace("@CASES@", "\n".join(x for c in program.family() for x in bash_cases(c)))


def zsh_specs(option: Option) -> list[str]:
    def escaped(text: str) -> str:
        return re.sub(r"[][:\\]", r"\\\g<0>", text)

    action = f"({' '.join(option.choices)})" if option.choices else " "
    value = f":{escaped(option.value)}:{'_files' if option.takes_path else action}"
    specs = [(spelling, "") for spelling in option.spellings]
    if option.value_is_optional:
        specs = [(f"{option.name}=-", f":{value}")]
    elif option.value:
        specs = [(x + ("=" if x == option.name else "+"), value) for x in option.spellings]
    return [f"*{name}[{escaped(option.help)}]{rest}" for name, rest in specs]


def zsh_function(command: Command) -> str:
    name = "_" + "_".join(command.words)
    specs = [spec for option in command.options for spec in zsh_specs(option)]
    if command.verbs:
        specs += ["1:command:->verb", "*::argument:->rest"]
    else:
        specs.append("(-)*::program:_normal" if command.runs_program else "*:path:_files")
    lines = ["local curcontext=$curcontext state line"] if command.verbs else []
    lines.append(" \\\n        ".join(["_arguments -C -S", *map(shlex.quote, specs)]))
    if command.verbs:
        verbs = " ".join(shlex.quote(f"{v.words[-1]}:{v.summary}") for v in command.verbs)
        lines += [
            f"local verbs=({verbs})",
            "case $state in",
            "verb) _describe command verbs ;;",
            f"rest) (($+functions[{name}_$line[1]])) && {name}_$line[1] ;;",
            "esac",
        ]
    return f"{name}() {{\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def zsh(program: Command) -> str:
    functions = "\n".join(zsh_function(command) for command in program.family())
    return f'#compdef ergtrace\n# Made from `ergtrace --help`.\n\n{functions}\n_ergtrace "$@"\n'


def fish_quoted(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"


def fish_lines(command: Command) -> list[str]:
    start = f"complete -c ergtrace -n '{' '.join(['__ergtrace_is', *command.words[1:]])}'"
    lines = [f"{start} -f -a {x.words[-1]} -d {fish_quoted(x.summary)}" for x in command.verbs]
    for option in command.options:
        words = [start, *(["-s", option.letter] if option.letter else []), "-l", option.name[2:]]
        if option.takes_next_word:
            words.append("-r" if option.takes_path else "-x")
        if option.choices:
            words += ["-a", fish_quoted(" ".join(option.choices))]
        lines.append(" ".join([*words, "-d", fish_quoted(option.help)]))
    return lines


def fish(program: Command) -> str:
    commands = " ".join(fish_quoted(" ".join(x.words[1:])) for x in program.family()[1:])
    lines = [line for command in program.family() for line in fish_lines(command)]
    return FISH.replace("@COMMANDS@", commands) + "\n".join(lines) + "\n"
