# Bash completion for kremperf. It reads the commands and options from --help, so it is never stale.

_kremperf() {
    local program=${1/#\~/$HOME} word=$2 previous=$3 choices
    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
        choices=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
        choices+=' --help --version'
    elif [[ $word == -* ]]; then
        choices=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null |
            sed -nE 's/^  (-., )?(--[a-z0-9-]+).*/\2/p')
    elif [[ $previous == -p || $previous == --pid ]]; then
        choices=$(cd /proc && echo [0-9]*)
    fi
    # With no choices, bash goes on to complete file names.
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _kremperf kremperf
