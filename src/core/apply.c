#include "core/apply.h"

#include "core/budget_move.h"
#include "core/budget_set.h"
#include "core/care.h"
#include "core/charge.h"
#include "core/cluster.h"
#include "core/control.h"
#include "core/decision.h"
#include "core/drill.h"
#include "core/identity.h"
#include "core/key.h"
#include "core/labels.h"
#include "core/loan.h"
#include "core/loss.h"
#include "core/node.h"
#include "core/pool.h"
#include "core/promise.h"
#include "core/quota.h"
#include "core/reconcile.h"
#include "core/rental.h"
#include "core/report.h"
#include "core/request.h"
#include "core/reserve.h"
#include "core/scaling.h"
#include "core/seats.h"
#include "core/spot.h"
#include "core/submit.h"
#include "core/timetable.h"
#include "core/token.h"
#include "core/update.h"
#include "core/upkeep.h"
#include "core/user.h"

static const struct command_rule rules[] = {
    [COMMAND_CLUSTER_INIT] = {"found the cluster", SENDER_LEADER, false, &cluster_init_schema,
                              cluster_init_check, .apply = cluster_init_apply},
    [COMMAND_CLUSTER_SET] = {"change the cluster's settings", SENDER_ADMINISTRATOR, false,
                             &cluster_settings_schema, cluster_set_check,
                             .apply = cluster_set_apply},
    [COMMAND_USER_ADD] = {"add a user", SENDER_MANAGER, true, &user_add_schema, user_add_check,
                          .apply = user_add_apply},
    [COMMAND_NODE_ADD] = {"add a node", SENDER_ADMINISTRATOR, true, &node_add_schema,
                          node_add_check, .apply = node_add_apply},
    [COMMAND_POOL_SET] = {"set a pool", SENDER_ADMINISTRATOR, false, &pool_set_schema,
                          pool_set_check, .apply = pool_set_apply},
    [COMMAND_BUDGET_SET] = {"set a budget", SENDER_MANAGER, false, &budget_set_schema,
                            budget_set_check, .apply = budget_set_apply},
    [COMMAND_SUBMIT] = {"submit a job", SENDER_MEMBER, false, &submit_schema, submit_check,
                        .apply = submit_apply},
    [COMMAND_CANCEL] = {"cancel a job", SENDER_MEMBER, false, &cancel_schema, control_check,
                        .apply = cancel_apply},
    [COMMAND_NODE_JOIN] = {"join as a node", SENDER_NODE, false, &node_join_schema, node_join_check,
                           .apply = node_join_apply},
    [COMMAND_NODE_REPORT] = {"report on attempts", SENDER_NODE, false, &node_report_schema,
                             report_check, .apply = report_apply},
    [COMMAND_NODE_DRAIN] = {"drain a node", SENDER_ADMINISTRATOR, false, &node_drain_schema,
                            node_drain_check, .apply = node_drain_apply},
    [COMMAND_NODE_RESUME] = {"resume a node", SENDER_ADMINISTRATOR, false, &node_drain_schema, NULL,
                             .apply = node_resume_apply},
    [COMMAND_NODE_LOST] = {"mark a node lost", SENDER_LEADER, false, &node_lost_schema, NULL,
                           .apply = node_lost_apply},
    [COMMAND_PLACE] = {"place a job", SENDER_LEADER, false, &place_schema, NULL,
                       .apply = place_apply},
    [COMMAND_STOP] = {"stop an attempt", SENDER_LEADER, false, &stop_schema, NULL,
                      .apply = stop_apply},
    [COMMAND_PROMISE] = {"promise a start", SENDER_LEADER, false, &promise_schema, NULL,
                         .apply = promise_apply},
    [COMMAND_HOLD] = {"hold a job", SENDER_MEMBER, false, &cancel_schema, control_check,
                      .apply = hold_apply},
    [COMMAND_RELEASE] = {"release a job", SENDER_MEMBER, false, &cancel_schema, control_check,
                         .apply = release_apply},
    [COMMAND_REQUEUE] = {"requeue a job", SENDER_MEMBER, false, &cancel_schema, control_check,
                         .apply = requeue_apply},
    [COMMAND_UPDATE] = {"update a job", SENDER_MEMBER, false, &update_schema, NULL,
                        .apply = update_apply},
    [COMMAND_DRILL_BEGIN] = {"run a drill", SENDER_ADMINISTRATOR, false, &drill_plan_schema,
                             drill_begin_check, .apply = drill_begin_apply},
    [COMMAND_DRILL_CANARY] = {"run a drill", SENDER_ADMINISTRATOR, false, &drill_step_schema, NULL,
                              .apply = drill_canary_apply},
    [COMMAND_DRILL_END] = {"run a drill", SENDER_ADMINISTRATOR, false, &drill_result_schema,
                           drill_end_check, .apply = drill_end_apply},
    [COMMAND_USER_SET] = {"change a user", SENDER_MANAGER, false, &user_set_schema, user_set_check,
                          .apply = user_set_apply},
    [COMMAND_USER_REVOKE] = {"revoke a user", SENDER_ADMINISTRATOR, false, &user_revoke_schema,
                             user_revoke_check, .apply = user_revoke_apply},
    [COMMAND_KEY_ROTATE] = {"rotate a key", SENDER_USER, true, &key_rotate_schema, key_rotate_check,
                            .apply = key_rotate_apply},
    [COMMAND_KEY_CONFIRM] = {"confirm a key", SENDER_USER, false, &empty_schema, NULL,
                             .apply = key_confirm_apply},
    [COMMAND_TOKEN_CREATE] = {"create a token", SENDER_USER, false, &token_create_schema,
                              token_create_check, .apply = token_create_apply},
    [COMMAND_TOKEN_REVOKE] = {"revoke a token", SENDER_USER, false, &token_revoke_schema,
                              token_revoke_check, .apply = token_revoke_apply},
    [COMMAND_LIMITS_SET] = {"set users' limits", SENDER_ADMINISTRATOR, false, &limits_set_schema,
                            limits_set_check, .apply = limits_set_apply},
    [COMMAND_BUDGET_MOVE] = {"move a budget", SENDER_MANAGER, false, &budget_move_schema,
                             budget_move_check, .apply = budget_move_apply},
    [COMMAND_BUDGET_REMOVE] = {"remove a budget", SENDER_MANAGER, false, &budget_remove_schema,
                               NULL, .apply = budget_remove_apply},
    [COMMAND_LOAN_START] = {"lend a share", SENDER_MANAGER, false, &loan_start_schema,
                            loan_start_check, .apply = loan_start_apply},
    [COMMAND_LOAN_END] = {"end a loan", SENDER_MANAGER, false, &loan_end_schema, NULL,
                          .apply = loan_end_apply},
    [COMMAND_REPLICA_ADD] = {"add a replica", SENDER_ADMINISTRATOR, false, &replica_add_schema,
                             replica_add_check, .apply = replica_add_apply},
    [COMMAND_REPLICA_REMOVE] = {"remove a replica", SENDER_ADMINISTRATOR, false,
                                &replica_choice_schema, NULL, .apply = replica_remove_apply},
    [COMMAND_REPLICA_NOTE] = {"record the replicas", SENDER_LEADER, false, &replica_note_schema,
                              replica_note_check, .apply = replica_note_apply},
    [COMMAND_LEADER_SITE] = {"choose the leader's site", SENDER_ADMINISTRATOR, false,
                             &replica_choice_schema, NULL, .apply = leader_site_apply},
    [COMMAND_LEADER_TRANSFER] = {"choose the leader", SENDER_ADMINISTRATOR, false,
                                 &replica_choice_schema, NULL, .apply = leader_transfer_apply},
    [COMMAND_POOL_SCALE] = {"scale a pool", SENDER_ADMINISTRATOR, false, &pool_scale_schema, NULL,
                            .apply = pool_scale_apply},
    [COMMAND_RENT] = {"order nodes", SENDER_LEADER, true, &rent_schema, NULL, .apply = rent_apply},
    [COMMAND_RENTAL_STEP] = {"give back nodes", SENDER_LEADER, false, &rental_step_schema,
                             rental_step_check, .apply = rental_step_apply},
    [COMMAND_REFUND] = {"refund a job", SENDER_ADMINISTRATOR, false, &refund_schema, refund_check,
                        .apply = refund_apply},
    [COMMAND_NODE_CHECKUP] = {"record a node's health", SENDER_LEADER, false, &node_checkup_schema,
                              node_checkup_check, .apply = node_checkup_apply},
    [COMMAND_NODE_TEND] = {"tend a faulty node", SENDER_LEADER, false, &node_tend_schema, NULL,
                           .apply = node_tend_apply},
    [COMMAND_NODE_GIVE_UP] = {"give up a node", SENDER_ADMINISTRATOR, false, &node_give_up_schema,
                              node_give_up_check, .apply = node_give_up_apply},
    [COMMAND_NODE_LABEL] = {"label a node", SENDER_ADMINISTRATOR, false, &node_label_schema,
                            node_label_check, .apply = node_label_apply},
    [COMMAND_NODE_REMOVE] = {"remove a node", SENDER_ADMINISTRATOR, false, &node_remove_schema,
                             node_remove_check, .apply = node_remove_apply},
    [COMMAND_UPKEEP] = {"back up, restore or rotate the secret", SENDER_ADMINISTRATOR, false,
                        &upkeep_step_schema, upkeep_check, .apply = upkeep_apply},
    [COMMAND_UPKEEP_STEP] = {"take a step of upkeep", SENDER_LEADER, false, &upkeep_step_schema,
                             upkeep_check, .apply = upkeep_apply},
    [COMMAND_RECONCILE] = {"reconcile a job", SENDER_LEADER, false, &reconcile_schema,
                           reconcile_check, .apply = reconcile_apply},
    [COMMAND_EXPIRE] = {"expire jobs", SENDER_LEADER, false, &expiry_schema, NULL,
                        .apply = expiry_apply},
    [COMMAND_NODE_MARK] = {"mark a node interruptible", SENDER_ADMINISTRATOR, false,
                           &node_mark_schema, NULL, .apply = node_mark_apply},
    [COMMAND_NODE_EVICT] = {"evict a node", SENDER_KEY_HOLDER, false, &node_evict_schema,
                            node_evict_check, .apply = node_evict_apply},
    [COMMAND_RESERVE] = {"make a booking", SENDER_MEMBER, false, &reserve_schema, reserve_check,
                         .apply = reserve_apply},
    [COMMAND_BOOKING_CANCEL] = {"cancel a booking", SENDER_MEMBER, false, &booking_cancel_schema,
                                NULL, .apply = booking_cancel_apply},
    [COMMAND_BOOKINGS_TEND] = {"tend the bookings", SENDER_LEADER, false, &bookings_tend_schema,
                               NULL, .apply = bookings_tend_apply},
    [COMMAND_REFUSE] = {"make a refusal final", SENDER_LEADER, false, &refusal_schema,
                        refusal_check, .apply = refusal_apply},
};

const struct command_rule *command_rule(int64_t type)
{
    return type >= 0 && (size_t)type < COUNT_OF(rules) && rules[type].apply ? &rules[type] : NULL;
}

bool command_check(const struct command *command, struct error *error)
{
    const struct command_rule *rule = command_rule(command->type);
    if (!rule)
        return FAIL(error, ERROR_MALFORMED, "Allot " ALLOT_VERSION " has no command %" PRId64,
                    command->type);
    return request_check_id(command->request_id, error) &&
           (!rule->check || rule->check(command->body, error));
}

static bool find_actor(struct state *state, const struct command *command, struct call *call)
{
    if (!state_is_founded(state) && command->type != COMMAND_CLUSTER_INIT)
        return REFUSE(call->error, "the cluster has not been founded yet");
    if (!command->actor)
        return true;
    bool exists = command->actor > 0 && (size_t)command->actor <= state->identities.count;
    call->actor = exists ? state_identity(state, command->actor) : NULL;
    if (exists && identity_accepts(call->actor, command->nonce))
        return true;
    error_set(call->error, ERROR_DENIED, "this key is no longer valid");
    if (command->copies == COPIES_UNANSWERED)
        request_qualify_denial(state, call->actor, command->request_id, &state->scratch,
                               call->error);
    return false;
}

bool command_apply(struct state *state, const struct command *command, struct receipt *receipt,
                   struct error *error)
{
    struct call call = {state, NULL, command->entropy, receipt, error};
    *receipt = (struct receipt){0};
    if (!command_check(command, error) || !find_actor(state, command, &call))
        return false;
    const struct command_rule *rule = command_rule(command->type);
    bool has_id = call.actor && command->request_id && *command->request_id;
    if (!sender_check(rule->sender, call.actor, rule->name, error))
        return has_id && request_settle(&call, command);
    key_note_use(&call, command->nonce);
    if (!has_id)
        return rule->apply(&call, command->body);

    enum recall recall = request_recall(&call, command);
    if (recall != RECALL_NEW)
        return recall == RECALL_RETRY;
    bool is_accepted = rule->apply(&call, command->body);
    request_remember(&call, command, is_accepted);
    return is_accepted;
}
