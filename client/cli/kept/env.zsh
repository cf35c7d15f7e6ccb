# Follows keeper.bash, in place of .zshenv. $ZDOTDIR is the user's while their files are read.
__allot_exported() {
    print -rl -- ${(k)parameters[(R)scalar*-export*]}
}

__allot_write_history() {
    builtin fc -W "$1"
}

if [[ -n $ALLOT_SHELL_ZDOTDIR ]]; then ZDOTDIR=$ALLOT_SHELL_ZDOTDIR; else unset ZDOTDIR; fi
unset ALLOT_SHELL_ZDOTDIR
[[ ! -r ${ZDOTDIR:-~}/.zshenv ]] || . ${ZDOTDIR:-~}/.zshenv
__allot_zdotdir=${ZDOTDIR-} ZDOTDIR=$__allot_run
