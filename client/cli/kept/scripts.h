/* The text of the scripts in this folder, which keep a named shell's state on its node. */
#ifndef ALLOT_CLI_KEPT_SCRIPTS_H
#define ALLOT_CLI_KEPT_SCRIPTS_H

extern const char kept_locate_sh[], kept_start_sh[], kept_courier_sh[];
extern const char kept_keeper_bash[], kept_rc_bash[], kept_env_zsh[], kept_rc_zsh[];

#endif
