# shellcheck shell=sh disable=SC2034
# Finds the private folder of a named shell on this node: in the user's home, which nodes often
# share, or else in the temporary directory.
umask_before=$(umask)
umask 077
shells=${XDG_STATE_HOME:-${HOME:-/nonexistent}/.local/state}/allot/shells
if ! mkdir -p "$shells" 2>/dev/null || [ ! -w "$shells" ]; then
    shells=/tmp/allot-shells-$(id -u)
    mkdir -p "$shells" 2>/dev/null
    # Anyone may have made that name first.
    [ ! -L "$shells" ] && [ "$(stat -c %u "$shells")" = "$(id -u)" ] || shells=
fi
kept=$shells/$ALLOT_SHELL_KEY
run=$kept/run.$ALLOT_JOB_ID

# Sets $stamp to that of a parcel, which rises with every save; 0 if there is none.
read_stamp() {
    read -r stamp 2>/dev/null <"$kept/$1/stamp" || stamp=0
    case $stamp in '' | *[!0-9]*) stamp=0 ;; esac
}
