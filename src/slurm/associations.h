/* Slurm's tree of accounts and their users, as `sacctmgr dump` or `sshare` prints it. */
#ifndef ALLOT_SLURM_ASSOCIATIONS_H
#define ALLOT_SLURM_ASSOCIATIONS_H

#include <uthash.h>

#include "base/arena.h"
#include "base/error.h"

enum { ASSOCIATIONS_BYTES_MAX = 64 << 20 };

/* Slurm stores `Fairshare=parent` as this number, and a dump shows it so. */
#define SHARES_OF_PARENT INT64_C(2147483647)

/* An account, or one user in one account and perhaps one partition. */
struct association {
    const char *name;
    bool is_user;
    size_t line;
    int64_t shares;
    int64_t gpu_limit;     /* Whole GPUs, or -1. */
    const char *partition; /* These four may be NULL. */
    const char *default_account;
    const char *coordinates; /* Accounts, with commas between. */
    const char *admin_level;
    struct association *parent; /* NULL for an account at the top. */
    int64_t depth;              /* Of its indentation, in `sshare`. */
    UT_hash_handle hh;          /* Accounts, by name. */
};

/* The account `root` is not among them: what is in it has no parent. */
struct associations {
    struct arena *arena;
    VECTOR(struct association *) all; /* Parents before their children. */
    struct association *accounts;
    VECTOR(const char *) ignored; /* The names of settings that have no equivalent. */
    size_t line;                  /* That is being read. */
};

/* Set `arena` and zero the rest. Close it whether or not this succeeds. */
bool associations_read(struct associations *tree, const char *path, struct error *error);
void associations_close(struct associations *tree);

/* Slurm keeps the names of accounts in lower case, and finds them in any. */
struct association *associations_account(const struct associations *tree, const char *name);

/* The rest is for the two readers, which may change the lines. */

struct lines {
    char **items;
    size_t count;
};

/* With one share. Fails on an account that is there already. */
struct association *associations_add(struct associations *tree, struct association *parent,
                                     const char *name, bool is_user, struct error *error);

bool associations_parse_shares(const char *text, int64_t *shares, struct error *error);

/* In place. */
char *without_outer_blanks(char *text);

bool dump_has_title(const char *line);
bool dump_read(struct associations *tree, struct lines lines, struct error *error);

bool sshare_is_header(const char *line);
/* The first line is the header, and is line `tree->line` of the file. */
bool sshare_read(struct associations *tree, struct lines lines, struct error *error);

#endif
