#include "wire/role_views.h"

static const struct field users_query_fields[] = {
    FIELD(1, users_query, name),
    FIELD(2, users_query, self),
    FIELD(3, users_query, after),
};
SCHEMA(users_query);

static const struct field user_view_fields[] = {
    FIELD(1, user_view, name),
    LIST(2, user_view, roles),
    LIST(3, user_view, budgets),
    LIST(4, user_view, manages),
    FIELD(5, user_view, unix_user, .flags = NULL_IF_ZERO),
    FIELD(6, user_view, revoked),
    FIELD(7, user_view, key_pending),
    FIELD(8, user_view, key_seen_by, .flags = NULL_IF_ZERO),
    FIELD(9, user_view, jobs),
    FIELD(10, user_view, limits, .schema = &user_limits_schema),
};
SCHEMA(user_view);

static const struct field users_page_fields[] = {
    LIST(1, users_page, users, .schema = &user_view_schema),
    FIELD(2, users_page, next),
    FIELD(3, users_page, limits, .schema = &user_limits_schema),
};
SCHEMA(users_page);

static const struct field rehearsal_query_fields[] = {
    FIELD(1, rehearsal_query, type),
    FIELD(2, rehearsal_query, body),
};
SCHEMA(rehearsal_query);

static const struct field share_change_fields[] = {
    FIELD(1, share_change, pool),
    FIELD(2, share_change, budget),
    FIELD(3, share_change, budget_before, .flags = NULL_IF_ZERO),
    FIELD(4, share_change, weight_before, .flags = MILLIONTHS | NULL_IF_NEGATIVE),
    FIELD(5, share_change, weight, .flags = MILLIONTHS | NULL_IF_NEGATIVE),
    FIELD(6, share_change, share_before),
    FIELD(7, share_change, share),
    FIELD(8, share_change, gpu_hours_a_week_before),
    FIELD(9, share_change, gpu_hours_a_week),
    FIELD(10, share_change, milli_guarantee_before, .flags = THOUSANDTHS | NULL_IF_NEGATIVE),
    FIELD(11, share_change, milli_guarantee, .flags = THOUSANDTHS | NULL_IF_NEGATIVE),
    FIELD(12, share_change, milli_limit_before, .flags = THOUSANDTHS | NULL_IF_NEGATIVE),
    FIELD(13, share_change, milli_limit, .flags = THOUSANDTHS | NULL_IF_NEGATIVE),
    FIELD(14, share_change, core_hours_a_week_before),
    FIELD(15, share_change, core_hours_a_week),
};
SCHEMA(share_change);

static const struct field rehearsal_view_fields[] = {
    LIST(1, rehearsal_view, changes, .schema = &share_change_schema),
    FIELD(2, rehearsal_view, left_out),
};
SCHEMA(rehearsal_view);
