# shellcheck shell=bash
# Follows keeper.bash, in place of ~/.bashrc.
__allot_exported() {
    compgen -e
}

__allot_write_history() {
    builtin history -w "$1"
}

# shellcheck source=/dev/null
[[ ! -r ~/.bashrc ]] || . ~/.bashrc
__allot_begin
HISTFILESIZE=$HISTSIZE
export -n HISTFILE PROMPT_COMMAND PS0
PROMPT_COMMAND="${PROMPT_COMMAND-}"$'\n__allot_before_prompt'
# shellcheck disable=SC2016
PS0=${PS0-}'$(__allot_before_command)'
trap __allot_before_exit EXIT
