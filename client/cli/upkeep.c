/* Following a restore, an upgrade or a rotation of the secret. */
#include <string.h>

#include "base/calendar.h"
#include "base/system.h"
#include "client/cli/catalog.h"
#include "client/cli/print.h"
#include "client/cli/renewal.h"
#include "core/upkeep.h"
#include "wire/upkeep.h"

enum { LOOK_EVERY_MS = 100, FENCE_MS = 2000 };
#define SPREADING_AWAITED_MS (30 * SECOND_MS)

static bool look(struct cli *cli, struct upkeep_view *view)
{
    return cli_read(cli, QUERY_UPKEEP, NULL, NULL, &upkeep_view_schema, view);
}

static bool take_step(struct cli *cli, enum upkeep_kind kind, int64_t value)
{
    return cli_write(cli, COMMAND_UPKEEP, &upkeep_step_schema,
                     &(struct upkeep_step){kind, .value = value}, NULL);
}

static bool run_recovery_status(struct cli *cli)
{
    struct upkeep_view view;
    const struct recovery_view *recovery = &view.recovery;
    if (!look(cli, &view))
        return false;
    if (cli->shared.json) {
        print_json(&recovery_view_schema, recovery);
        return true;
    }
    if (!recovery->epoch) {
        print_line("This cluster has never been restored.");
        return true;
    }
    print_line("Restored at %s, to its state as of %s.", show_time(recovery->epoch).text,
               show_time(recovery->as_of_ms).text);
    for (size_t i = 0; i < recovery->n_awaited; i++)
        print_line("The node %s has not been heard from since.", recovery->awaited[i]);
    if (recovery->n_awaited)
        print_line("One whose key was replaced in between needs `allot node rotate-key` again.");
    if (recovery->reconciling) {
        print_line("Nothing is scheduled while it waits for the nodes; `allot recovery finish` "
                   "ends the wait.");
        return true;
    }
    print_line("%6" PRId64 " kept: still running as they were", recovery->kept);
    print_line("%6" PRId64 " ended: an attempt ended since, and its nodes said how",
               recovery->ended);
    print_line("%6" PRId64 " adopted: started since, and still running", recovery->adopted);
    print_line("%6" PRId64 " salvaged: submitted since and still running; they cannot run again",
               recovery->salvaged);
    print_line("%6" PRId64 " held: they may have run; `allot release` or `allot cancel` each",
               recovery->held);
    print_line("%6" PRId64 " killed: there was no safe way to keep them", recovery->killed);
    print_line("The ledger's lines of kind \"reconciled\" name each job.");
    return true;
}

static bool run_recovery_finish(struct cli *cli)
{
    return take_step(cli, UPKEEP_STOP_WAITING, 0);
}

static bool fence_one(struct cli *cli, const char *address, const struct recovery_view *recovery)
{
    struct client_config config = cli->config;
    config.replicas = &address;
    config.n_replicas = 1;
    struct client *client = client_open(&config, &cli->error);
    if (!client)
        return false;
    struct epoch_notice notice = {.epoch = recovery->epoch, .proof = recovery->proof};
    struct request request = {MESSAGE_EPOCH, &epoch_notice_schema, &notice,
                              .deadline_ms = monotonic_ms() + FENCE_MS};
    struct error why;
    if (client_call(client, &request, &cli->arena, &why))
        print_line("%s: was running, and is now fenced off", address);
    else
        print_line("%s: %s", address,
                   why.code == ERROR_UNAVAILABLE ? "nothing answers there" : why.message);
    client_close(client);
    return true;
}

static bool run_recovery_fence(struct cli *cli)
{
    struct upkeep_view view;
    if (!look(cli, &view))
        return false;
    if (!view.recovery.epoch)
        return REFUSE(&cli->error,
                      "%s is of a cluster that has never been restored: name only the restored "
                      "replica in the client's configuration",
                      client_replica(cli->client));
    struct words addresses = cli->operands;
    if (!addresses.count)
        addresses = (struct words){view.recovery.former, view.recovery.n_former};
    for (size_t i = 0; i < addresses.count; i++)
        if (!fence_one(cli, addresses.items[i], &view.recovery))
            return false;
    return true;
}

static bool run_upgrade_status(struct cli *cli)
{
    struct upkeep_view view;
    if (!look(cli, &view))
        return false;
    if (cli->shared.json) {
        print_json(&upkeep_view_schema, &view);
        return true;
    }
    print_line("The cluster is at feature level %" PRId64 ".", view.level);
    for (const struct upkeep_replica *one = view.replicas; one < view.replicas + view.n_replicas;
         one++)
        if (one->up)
            print_line("%s: Allot %s, which supports level %" PRId64, one->name,
                       one->status.version, one->status.level);
        else
            print_line("%s: down, and the level cannot rise until it is back or removed",
                       one->name);
    return true;
}

static void print_rotation(const struct upkeep_view *view)
{
    if (!view->rotation) {
        print_line("There is one secret, and no rotation is under way.");
        return;
    }
    print_line("%s", view->rotation == ROTATION_OVERLAP
                         ? "Both the new secret and the old one work."
                         : "The new secret is on its way to the replicas.");
    for (const struct upkeep_replica *one = view->replicas; one < view->replicas + view->n_replicas;
         one++)
        if (!one->has_secret || (!one->up && view->rotation != ROTATION_OVERLAP))
            print_line("Waiting for the replica %s%s%s", one->name,
                       !one->up                      ? ", which is down"
                       : *one->status.secret_trouble ? ": "
                                                     : "",
                       one->status.secret_trouble);
    for (size_t i = 0; i < view->n_old_keys; i++)
        print_line("The %s %s has not used a new key yet.", view->old_keys[i].kind,
                   view->old_keys[i].name);
    if (view->rotation == ROTATION_OVERLAP && !view->n_old_keys)
        print_line("Everyone has a new key: `allot secret retire` ends the old secret.");
}

static bool run_secret_status(struct cli *cli)
{
    struct upkeep_view view;
    if (!look(cli, &view))
        return false;
    if (cli->shared.json)
        print_json(&upkeep_view_schema, &view);
    else
        print_rotation(&view);
    return true;
}

/* Any request brings the new key, and one made with it shows the cluster that it arrived. */
static bool renew(struct cli *cli, bool *was_old)
{
    if (!cli_read(cli, QUERY_POOLS, NULL, NULL, NULL, NULL))
        return false;
    *was_old = renewal_is_offered(cli);
    return !*was_old || renewal_take(cli, &cli->error);
}

static bool run_secret_renew(struct cli *cli)
{
    bool was_old;
    if (!renew(cli, &was_old))
        return false;
    if (!was_old)
        print_note("your key is under the current secret already");
    return true;
}

static bool run_secret_rotate(struct cli *cli)
{
    struct upkeep_view view;
    bool was_old;
    int64_t deadline_ms = cli_deadline(cli, SPREADING_AWAITED_MS);
    if (!take_step(cli, UPKEEP_ROTATE, 0) || !look(cli, &view))
        return false;
    while (view.rotation && view.rotation != ROTATION_OVERLAP) {
        if (monotonic_ms() + 5 * (int64_t)LOOK_EVERY_MS >= deadline_ms) {
            print_rotation(&view);
            return REFUSE(&cli->error, "the rotation has begun, and goes on by itself once every "
                                       "replica can take part: see `allot secret status`");
        }
        client_wait(cli->client, NULL, monotonic_ms() + LOOK_EVERY_MS);
        if (!look(cli, &view))
            return false;
    }
    if (!renew(cli, &was_old) || !look(cli, &view))
        return false;
    print_rotation(&view);
    print_note(
        "the replicas' secret files have changed: renew the copy that you keep for restores");
    return true;
}

struct retire_options {
    bool force;
};

static const struct option_row retire_options[] = {
    OPTION(retire_options, force, "force", OPTION_SWITCH, NULL,
           "Cut off those who have not used a new key"),
    {0},
};

/* One that joined with only the old secret would serve on, and be shut out at its next restart. */
static bool check_replicas(const struct upkeep_view *view, bool force, struct error *error)
{
    for (const struct upkeep_replica *one = view->replicas; one < view->replicas + view->n_replicas;
         one++)
        if (view->rotation == ROTATION_OVERLAP && !one->has_secret && (one->up || !force))
            return REFUSE(error, "the replica %s %s", one->name,
                          one->up ? "does not use the new secret yet: see `allot secret status`"
                                  : "is down, and may lack the new secret: start it, or give "
                                    "--force and then copy another's secret file to it");
    return true;
}

static bool run_secret_retire(struct cli *cli)
{
    bool was_old, force = ((const struct retire_options *)cli->options)->force;
    struct upkeep_view view;
    return renew(cli, &was_old) && look(cli, &view) && check_replicas(&view, force, &cli->error) &&
           take_step(cli, UPKEEP_RETIRE, force);
}

const struct cli_command upkeep_commands[] = {
    {
        .name = "recovery status",
        .summary = "Show what became of the running jobs after a restore",
        .examples = "allot recovery status",
        .traits = CLI_READS,
        .run = run_recovery_status,
    },
    {
        .name = "recovery finish",
        .summary = "Stop waiting for nodes after a restore",
        .details = "A job that a missing node started after the backup may then be started again\n"
                   "elsewhere, so first make sure that those nodes are off.",
        .examples = "allot recovery finish",
        .traits = CLI_WRITES,
        .run = run_recovery_finish,
    },
    {
        .name = "recovery fence",
        CLI_OPERANDS("[ADDRESS...]", 0, ANY_NUMBER),
        .summary = "Stop replicas from before a restore, from this machine",
        .details =
            "The restored cluster and its nodes do this by themselves. This is for old\n"
            "replicas that only you can reach. It tries all that are known, unless given some.",
        .examples = "allot recovery fence\n"
                    "allot recovery fence old-b.example.org:7400",
        .run = run_recovery_fence,
    },
    {
        .name = "upgrade status",
        .summary = "Show the cluster's feature level, and each replica's version",
        .examples = "allot upgrade status",
        .traits = CLI_READS,
        .run = run_upgrade_status,
    },
    {
        .name = "secret rotate",
        .summary = "Make a new cluster secret, which works beside the old one",
        .details =
            "Every replica must be up. Executors then fetch and store their new keys within\n"
            "seconds, and each user does with their next command.",
        .examples = "allot secret rotate",
        .run = run_secret_rotate,
    },
    {
        .name = "secret status",
        .summary = "Show who has yet to use a key under the new secret",
        .examples = "allot secret status",
        .traits = CLI_READS,
        .run = run_secret_status,
    },
    {
        .name = "secret renew",
        .summary = "Fetch your key under the new secret, into your configuration",
        .examples = "allot secret renew",
        .run = run_secret_renew,
    },
    {
        .name = "secret retire",
        .summary = "End the old secret, and every key under it",
        .examples = "allot secret retire",
        .traits = CLI_WRITES,
        CLI_OPTIONS(retire_options, retire_options),
        .run = run_secret_retire,
    },
    {0},
};
