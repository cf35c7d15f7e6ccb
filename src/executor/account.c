#include "executor/account.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <unistd.h>

#include "base/units.h"

static bool look_up(const char *unix_user, uid_t executor_uid, struct account *account,
                    struct arena *arena)
{
    const struct passwd *entry = getpwnam(unix_user);
    int64_t number;
    struct error ignored;
    if (!entry && parse_integer(unix_user, 0, UINT32_MAX - 1, &number, &ignored)) {
        entry = getpwuid((uid_t)number);
        /* In a container, the executor's own user often has no entry. */
        if (!entry && number == executor_uid) {
            *account = (struct account){executor_uid, getegid(), unix_user};
            return true;
        }
    }
    if (!entry)
        return false;
    *account =
        (struct account){entry->pw_uid, entry->pw_gid, arena_copy_text(arena, entry->pw_name)};
    return true;
}

bool account_find(const char *unix_user, uid_t executor_uid, bool allow_root,
                  struct account *account, struct arena *arena, struct error *error)
{
    if (!*unix_user)
        return REFUSE(error, "its owner has no Unix user; an administrator must give one");
    if (!look_up(unix_user, executor_uid, account, arena))
        return REFUSE(error, "there is no Unix user \"%s\" on this node", unix_user);
    if (executor_uid != 0 && account->uid != executor_uid)
        return REFUSE(error,
                      "cannot run as \"%s\": an executor that is not root runs only the "
                      "jobs of its own user",
                      unix_user);
    if (account->uid == 0 && !allow_root)
        return REFUSE(error, "cannot run as root: the executor's configuration lacks allow_root");
    return true;
}

bool account_become(const struct account *account, struct error *error)
{
    if (account->uid == geteuid())
        return true;
    if (initgroups(account->name, account->gid) != 0 ||
        setresgid(account->gid, account->gid, account->gid) != 0 ||
        setresuid(account->uid, account->uid, account->uid) != 0)
        return FAIL(error, ERROR_SYSTEM, "cannot become the user \"%s\": %s", account->name,
                    strerror(errno));
    return true;
}
