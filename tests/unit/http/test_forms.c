/* Reading requests, and that the routes cover what the tables hold. */
#include "tests/unit/unit.h"

#include "http/form.h"
#include "http/routes.h"
#include "wire/views.h"

static struct arena arena;
static struct error error;

static void *read_json(const struct schema *schema, const char *json)
{
    struct filling filling;
    filling_begin(&filling, schema, &arena);
    return filling_take_json(&filling, bytes_of_text(json), &error) &&
                   filling_finish(&filling, &error)
               ? filling.object
               : NULL;
}

static void a_submission_is_read_in_the_units_of_a_reply(void **state)
{
    (void)state;
    const struct submit *submit =
        read_json(&submit_schema,
                  "\xef\xbb\xbf{\"budget\":\"a\",\"directory\":\"/\",\"gpus\":0.007,\"nodes\":2.0,"
                  "\"grace_ms\":0,\"pool\":null,\"command\":[\"x\",\"\"],\"on_lost\":\"wait\","
                  "\"environment\":{\"A\":\"b=c\"},\"begin\":{\"in_ms\":5},\"script\":\"[[\","
                  "\"after\":[{\"job\":7,\"condition\":\"failed\"}]}");
    assert_non_null(submit);
    assert_true(submit->milli_gpus == 7 && submit->nodes == 2 && submit->begin.in_ms == 5);
    assert_true(submit->has_grace && !submit->launch.has_umask && submit->wait_if_lost);
    assert_true(submit->n_after == 1 && submit->after[0].condition == AFTER_FAILED);
    assert_true(submit->launch.n_arguments == 2 && !*submit->pool && submit->script.size == 2);
    assert_int_equal(submit->environment.size, 6);
    assert_memory_equal(submit->environment.data, "A=b=c", 6);
}

static void each_mistake_is_named(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"{}", "budget is missing"},
        {"{\"gpus\":0.0001}", "gpus: give a number with at most 3 decimals"},
        {"{\"gpus\":9223372036854775807}", "gpus: this is too large"},
        {"{\"nodes\":1.5}", "nodes: give a whole number"},
        {"{\"grace_ms\":\"5s\"}", "of milliseconds"},
        {"{\"held\":1}", "held: give true or false"},
        {"{\"command\":\"ls\"}", "command: give a list"},
        {"{\"command\":[\"ls\",1]}", "command: item 2: give a string"},
        {"{\"after\":[{\"condition\":\"x\"}]}", "item 1: condition: give one of \"ok\""},
        {"{\"environment\":{\"A=\":\"\"}}", "cannot be a variable's name"},
        {"{\"has_grace\":true}", "unknown"},
        {"{\"terminal\":true}", "unknown"},
        {"{} {}", "not JSON"},
        {"\xff\xfe{", "UTF-16"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_null(read_json(&submit_schema, cases[i][0]));
        assert_int_equal(error.code, ERROR_MALFORMED);
        assert_contains(error.message, cases[i][1]);
    }
}

static void a_query_has_words_and_commas(void **state)
{
    (void)state;
    struct filling filling;
    filling_begin(&filling, &jobs_query_schema, &arena);
    const struct jobs_query *query = filling.object;
    assert_true(filling_take_text(&filling, "states", "queued,failed", &error) &&
                filling_take_text(&filling, "all", NULL, &error) &&
                filling_take_text(&filling, "name", "1,2", &error));
    assert_true(query->all && query->states == (1 << JOB_QUEUED | 1 << JOB_FAILED));
    assert_string_equal(query->name, "1,2");
    assert_false(filling_take_text(&filling, "after", "null", &error));
}

static void an_update_can_change_all_that_the_command_can(void **state)
{
    (void)state;
    const struct form *form = form_of(&update_schema, &arena);
    int64_t fields = 0;
    for (size_t i = 0; i < form->count; i++)
        fields |= form_update_field(form->inputs[i].name);
    if (fields != UPDATE_ALL)
        fail_msg("add a row to `changes` in http/form.c for the bits %" PRIx64,
                 UPDATE_ALL & ~fields);
}

static void every_route_fits_its_command_and_its_path(void **state)
{
    (void)state;
    for (const struct route *route = routes; route->method; route++) {
        const struct form *form = form_of(route->schema ? route->schema : &empty_schema, &arena);
        const char *part = strchr(route->path, '{');
        int64_t command = route->rehearsed ? route->rehearsed : route->kind;
        if (part)
            assert_non_null(form_find(form, arena_copy(&arena, part + 1, strcspn(part + 1, "}"))));
        if (!route->handle && command_rule(command))
            assert_ptr_equal(command_rule(command)->schema, route->schema);
        for (const struct input *input = form->inputs; input < form->inputs + form->count;
             input++) {
            assert_ptr_equal(form_find(form, input->name), input);
            if (strstr(input->name, "milli_") || strncmp(input->name, "has_", 4) == 0)
                fail_msg("%s: give %s a row in http/form.c", route->path, input->name);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_submission_is_read_in_the_units_of_a_reply),
        cmocka_unit_test(each_mistake_is_named),
        cmocka_unit_test(a_query_has_words_and_commas),
        cmocka_unit_test(an_update_can_change_all_that_the_command_can),
        cmocka_unit_test(every_route_fits_its_command_and_its_path),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    arena_close(&arena);
    return failures;
}
