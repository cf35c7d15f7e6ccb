# shellcheck shell=bash
# What a named shell does for itself, in bash or zsh. It comes before the user's start-up files, so
# none of their aliases applies. Each shell adds __allot_exported and __allot_write_history.
__allot_kept=$ALLOT_SHELL_KEPT __allot_run=$ALLOT_SHELL_KEPT/run.$ALLOT_JOB_ID
__allot_epoch=$ALLOT_SHELL_EPOCH __allot_stop_file=$ALLOT_STOP_FILE
__allot_dialect=bash __allot_written='' __allot_hooked_at=''
[[ -z ${ZSH_VERSION-} ]] || __allot_dialect=zsh
unset ALLOT_SHELL_KEPT ALLOT_SHELL_KEY ALLOT_SHELL_EPOCH ALLOT_SHELL_CARRIED ALLOT_SHELL_DIRECTORY
typeset -A __allot_first

# These describe a terminal, a node or a job, and would be wrong in the next.
__allot_local='_|PWD|OLDPWD|SHLVL|LINES|COLUMNS|TERM|HISTFILE|PROMPT_COMMAND|PS0|SSH_*|DISPLAY'
__allot_local+='|CUDA_VISIBLE_DEVICES|MASTER_ADDR|MASTER_PORT|NODE_RANK|PET_*|ALLOT_SHELL_FILES'

# A shell on a node that was lost may still be running, and share a home with its successor.
__allot_is_current() {
    local owner
    { read -r owner <"$__allot_kept/owner"; } 2>/dev/null && [[ $owner == "$__allot_epoch" ]]
}

# Opened for reading too, so that it never blocks.
__allot_ring() {
    echo 1<>"$__allot_run/bell"
}

__allot_stamp() {
    local stamp
    { read -r stamp <"$__allot_kept/$1/stamp"; } 2>/dev/null || stamp=0
    echo $((stamp > __allot_epoch ? stamp + 1 : __allot_epoch + 1)) >|"$__allot_kept/$1/stamp"
    __allot_ring
}

__allot_is_skipped() {
    eval "case \$1 in $__allot_local${ALLOT_SHELL_SKIP:+|$ALLOT_SHELL_SKIP}) ;; *) false ;; esac"
}

__allot_print_hooks() {
    typeset -f allot_save || :
    typeset -f allot_restore || :
}

# Prints commands that turn the shell as it started into the shell as it is.
__allot_describe() {
    local __allot_name __allot_value
    for __allot_name in $(__allot_exported); do
        eval "__allot_value=\${$__allot_name-}"
        [[ ${__allot_first[$__allot_name]-} == "=$__allot_value" ]] ||
            __allot_is_skipped "$__allot_name" ||
            printf 'export %s=%q\n' "$__allot_name" "$__allot_value"
    done
    for __allot_name in "${__allot_first_names[@]}"; do
        eval "[[ -n \${$__allot_name+set} ]]" || __allot_is_skipped "$__allot_name" ||
            echo "unset $__allot_name"
    done
    printf '__allot_enter %q\n' "$PWD"
    __allot_value=$(__allot_print_hooks)
    [[ $__allot_value == "$__allot_first_hooks" ]] ||
        printf '__allot_define %s %q\n' $__allot_dialect "$__allot_value"
}

__allot_enter() {
    builtin cd -- "$1" 2>/dev/null || printf 'allot: %q is not on this node\n' "$1" >&2
}

__allot_define() {
    [[ $1 != "$__allot_dialect" ]] || eval "$2"
}

# The text is made in a subshell, so that nothing which the user has set is disturbed.
__allot_save() {
    __allot_is_current || return 0
    local __allot_state __allot_file=$__allot_kept/prompt/state
    __allot_state=$(IFS=$' \t\n' && __allot_describe)
    if [[ $__allot_state != "$__allot_written" ]]; then
        if printf '%s\n' "$__allot_state" >|"$__allot_run/state" &&
            command -p mv -f "$__allot_run/state" "$__allot_file"; then
            __allot_written=$__allot_state
        else
            echo "allot: cannot save this shell in $__allot_kept" >&2
        fi
    fi
    __allot_save_history
}

__allot_save_history() {
    __allot_is_current || return 0
    __allot_write_history "$__allot_kept/prompt/history.$__allot_dialect"
    __allot_stamp prompt
}

# Once, unless a command has been typed since.
__allot_run_save_hook() {
    [[ $__allot_hooked_at != "$(<"$__allot_run/commands")" ]] && __allot_is_current || return 0
    __allot_hooked_at=$(<"$__allot_run/commands")
    __allot_save
    typeset -f allot_save >/dev/null || return 0
    allot_save || echo "allot: allot_save failed with status $?" >&2
    __allot_stamp files
    __allot_save
}

# With nobody attached, a hang-up follows the notice at once, and is repeated until it is obeyed.
__allot_heed_notice() {
    [[ -e $__allot_stop_file ]] || return 0
    trap '' HUP
    __allot_run_save_hook
    trap __allot_hang_up HUP
}

__allot_hang_up() {
    __allot_before_exit
    exit 129
}

__allot_before_prompt() {
    __allot_save
    __allot_heed_notice
}

# So that the command which a preemption or a crash cuts short is in the history.
__allot_before_command() {
    __allot_is_current || return 0
    echo $(($(<"$__allot_run/commands") + 1)) >|"$__allot_run/commands"
    __allot_save_history
}

# Everything in the job dies with this shell, so an attached client first gets its copy.
__allot_await_courier() {
    local courier tries=0
    { read -r courier <"$__allot_run/courier"; } 2>/dev/null || return 0
    : >|"$__allot_run/flush"
    __allot_ring
    while [[ -e $__allot_run/flush ]] && kill -0 "$courier" 2>/dev/null && ((tries++ < 200)); do
        command -p sleep 0.05
    done
}

__allot_before_exit() {
    trap '' HUP TERM
    __allot_is_current || return 0
    __allot_run_save_hook
    __allot_await_courier
}

allot_forget() {
    __allot_is_current || return 0
    : >|"$__allot_run/forget"
    __allot_await_courier
    unset HISTFILE
    command -p rm -rf "$__allot_kept"
    echo "allot: this shell is forgotten, and no longer kept" >&2
}

# Follows the user's start-up files.
__allot_begin() {
    local __allot_name __allot_value __allot_history=$__allot_kept/prompt/history.$__allot_dialect
    __allot_first_names=() __allot_first_hooks=$(__allot_print_hooks)
    for __allot_name in $(__allot_exported); do
        eval "__allot_value=\${$__allot_name-}"
        __allot_first[$__allot_name]="=$__allot_value"
        __allot_first_names+=("$__allot_name")
    done
    echo 0 >|"$__allot_run/commands"
    trap __allot_heed_notice TERM
    trap __allot_hang_up HUP
    [[ -e $__allot_history || ! -r ${HISTFILE-} ]] ||
        command -p tail -n 1000 "$HISTFILE" >|"$__allot_history"
    HISTFILE=$__allot_history
    ((${HISTSIZE:-0} >= 1000 && ${HISTSIZE:-0} <= 10000)) || HISTSIZE=10000
    [[ -e $__allot_kept/prompt/state ]] || return 0
    # shellcheck source=/dev/null
    . "$__allot_kept/prompt/state"
    echo "allot: restored the directory, environment and history; processes are not kept" >&2
    ! typeset -f allot_restore >/dev/null || allot_restore ||
        echo "allot: allot_restore failed with status $?" >&2
}
