# In place of .zshrc.
if [[ -n $__allot_zdotdir ]]; then ZDOTDIR=$__allot_zdotdir; else unset ZDOTDIR; fi
[[ ! -r ${ZDOTDIR:-~}/.zshrc ]] || . ${ZDOTDIR:-~}/.zshrc
__allot_begin
SAVEHIST=$HISTSIZE
precmd_functions+=(__allot_before_prompt)
preexec_functions+=(__allot_before_command)
zshexit_functions+=(__allot_before_exit)
