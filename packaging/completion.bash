# shellcheck shell=bash
# Completion for bash. Commands, options and formats come from the program's own --help.

# Prints the first words of the indented lines under a heading of a help text.
_stackwell_section() {
    "${@:2}" --help 2>/dev/null | sed -n "/^$1:/,/^\$/s/^  \([^ ]*\) .*/\1/p"
}

_stackwell_choices() {
    local program=$1 command=$2 word=$3 previous=$4
    case $previous in
    --to)
        if [[ $command == diff ]]; then
            echo html svg folded json text
        else
            "$program" convert --help | awk '/^Formats:/, /^$/ { if (/ write /) print $1 }'
        fi
        ;;
    --sampler) echo auto bpf signal perf ptrace ;;
    --state) echo running waiting sleep io lock gil child page-fault stopped run-queue other ;;
    -p | --pid) (cd /proc && echo [0-9]*) ;;
    *)
        if [[ $word == -* ]]; then
            echo --help
            "$program" "$command" --help 2>/dev/null | grep -oE '^  -[^ ]*(, -[^ ]*)?' | tr -d ,
        fi
        ;;
    esac
}

_stackwell() {
    local program=$1 word=$2 previous=$3 index choices
    for ((index = 2; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[index]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((index + 1))
        elif ((COMP_CWORD == index + 1)); then
            mapfile -t COMPREPLY < <(compgen -c -- "$word")
        fi
        return
    done
    if ((COMP_CWORD == 1)) || [[ $previous == help ]]; then
        choices="$(_stackwell_section Commands "$program") help --version"
    else
        choices=$(_stackwell_choices "$program" "${COMP_WORDS[1]}" "$word" "$previous")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -o bashdefault -F _stackwell stackwell
