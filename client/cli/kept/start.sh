# shellcheck shell=sh disable=SC2154
# The job's own script. It follows locate.sh and the functions that print the start-up files, and
# becomes the shell that $1 names.
trap : TERM # The shell finds the stop file at its first prompt.
shell=$1
[ -x "$shell" ] || shell=$(command -v "${shell##*/}") || {
    echo "allot: this node has no ${1##*/}" >&2
    exit 127
}
cd "$ALLOT_SHELL_DIRECTORY" 2>/dev/null || cd 2>/dev/null || :

start_plainly() {
    umask "$umask_before"
    exec "$shell"
}

[ "$ALLOT_NODE_RANK" = 0 ] || start_plainly
if ! { [ -n "$shells" ] && mkdir -p "$kept/prompt" "$kept/files" && rm -rf "$kept"/run.* &&
    mkdir "$run" && echo "$ALLOT_SHELL_EPOCH" >"$kept/owner" && mkfifo "$run/bell"; }; then
    echo "allot: this shell is not kept, since it has no folder to write to on this node" >&2
    start_plainly
fi

is_behind() {
    read_stamp "$1"
    [ "$2" -gt "$stamp" ]
}

if is_behind prompt "${ALLOT_SHELL_CARRIED% *}" || is_behind files "${ALLOT_SHELL_CARRIED#* }"; then
    trap ': >"$run/delivered"' INT
    waited=0
    until [ -e "$run/delivered" ]; do
        [ ! -e "$ALLOT_STOP_FILE" ] || exit 143
        [ $((waited += 1)) != 60 ] ||
            echo "allot: waiting for \`allot attach\` to bring the saved state; Ctrl-C goes without"
        if [ $waited -lt 60 ]; then sleep 0.05; else sleep 0.5; fi
    done
    trap - INT
fi
: >"$run/begun"

export ALLOT_SHELL_KEPT="$kept" ALLOT_SHELL_FILES="$kept/files/user"
mkdir -p "$ALLOT_SHELL_FILES"
if [ "${shell##*/}" = bash ]; then
    { print_keeper && print_bash; } >"$run/bashrc"
    umask "$umask_before"
    exec "$shell" --rcfile "$run/bashrc"
fi
{ print_keeper && print_zshenv; } >"$run/.zshenv"
print_zshrc >"$run/.zshrc"
umask "$umask_before"
export ALLOT_SHELL_ZDOTDIR="${ZDOTDIR-}"
ZDOTDIR=$run exec "$shell"
