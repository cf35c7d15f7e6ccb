#include <sys/stat.h>

#include "config/config.h"
#include "tests/unit/files.h"

#define KEY "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff"
#define USER "identity: user:one:00000000000000ab\nkey: " KEY "\n"
#define NODE "replicas: h:1\nidentity: node:n1:00000000000000ab\nkey: " KEY "\nspool: spool\n"
#define SERVER                                                                                     \
    "cluster: c\nname: r1\ndata: data\nsecret_file: /etc/secret\n"                                 \
    "replicas:\n  - {id: 1, name: r1, address: 'h:1'}\n"

static struct arena arena;
static struct error error;

static void test_what_is_saved_is_loaded(void **state)
{
    (void)state;
    const struct replica_config replicas[] = {{1, "r1", "[::1]:7400", "null"},
                                              {2, "r2", "b.example:7400", "Zürich: \"east\" #2"}};
    struct server_config loaded, saved = {.cluster = "- c",
                                          .name = "r2",
                                          .data = "data",
                                          .secret_file = "/etc/secret",
                                          .replicas = replicas,
                                          .n_replicas = 2,
                                          .election_timeout_ms = 1500};
    assert_true(directory_make("sub", 0700, &error));
    assert_true(config_save("sub/server.yaml", &server_config_schema, &saved, &error));
    assert_true(server_config_load("sub/server.yaml", &loaded, &arena, &error));
    assert_string_equal(loaded.cluster, "- c");
    assert_int_equal(loaded.n_replicas, 2);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(loaded.replicas[i].id, replicas[i].id);
        assert_string_equal(loaded.replicas[i].address, replicas[i].address);
        assert_string_equal(loaded.replicas[i].site, replicas[i].site);
    }
    assert_int_equal(loaded.election_timeout_ms, 1500);
    assert_string_equal(loaded.listen, "");
    assert_string_equal(loaded.secret_file, "/etc/secret");
    assert_int_equal(loaded.data[0], '/');
    assert_contains(loaded.data, "/sub/data");
}

static void test_mistakes_are_placed(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {SERVER "election_timout: 1s\n",
         "s.yaml:7:1: unknown key \"election_timout\": did you mean \"election_timeout\"?"},
        {SERVER "zzz: 1\n", "7:1: unknown key \"zzz\": the keys are cluster, name,"},
        {SERVER "election_timeout: 150\n",
         "7:19: election_timeout: the duration \"150\" is ambiguous"},
        {SERVER "trailing_entries: -1\n", "7:19: trailing_entries: -1 is below"},
        {SERVER "name: r2\n", "7:1: \"name\" is already given on line 2"},
        {SERVER "listen: nowhere\n", "7:9: listen: the address \"nowhere\" has no port"},
        {SERVER "listen: [a, b]\n", "7:9: listen: expected a single value"},
        {SERVER "  - {id: 1, name: r2, address: 'h:2'}\n", "7:10: replica r1 already has this id"},
        {SERVER "  - {id: 2, name: r2}\n", "7:5: \"address\" is missing"},
        {SERVER "administrator: node:a:0000000000000001\n",
         "7:16: administrator: this must be a user's"},
        {SERVER "---\nname: r2\n", "8:1: a second document"},
        {"a: &x [1]\nb: *x\n", "2:4: aliases are not allowed"},
        {"a:\n\tb: 1\n", "indent with spaces"},
        {"a: 1\nb: \1\n", "2:4: this is not YAML"},
        {"[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[",
         "1:41: this is nested over the limit"},
        {"", "1:1: \"cluster\" is missing"},
    };
    struct server_config config;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_false(server_config_load(file_of("s.yaml", cases[i][0]), &config, &arena, &error));
        assert_contains(error.message, cases[i][1]);
    }
}

static void test_an_executor_is_checked(void **state)
{
    (void)state;
    struct executor_config config;
    assert_true(executor_config_load(file_of("e.yaml", NODE "gpus: 8\nallow_root: Yes\n"), &config,
                                     &arena, &error));
    assert_int_equal(config.gpus, 8);
    assert_true(config.allow_root);
    assert_string_equal(config.replicas[0], "h:1");
    assert_false(
        executor_config_load(file_of("e.yaml", NODE "memory: 512\n"), &config, &arena, &error));
    assert_contains(error.message, "5:9: memory: \"512\" is not a size with a unit");
}

static void test_a_key_is_kept_private(void **state)
{
    (void)state;
    struct client_config config;
    struct executor_config executor;
    assert_int_equal(chmod(file_of("c.yaml", "replicas: h:1\n" USER), 0640), 0);
    assert_false(client_config_load("c.yaml", "", &config, &arena, &error));
    assert_contains(error.message, "chmod 600 c.yaml");
    assert_int_equal(chmod(file_of("e.yaml", NODE), 0604), 0);
    assert_false(executor_config_load("e.yaml", &executor, &arena, &error));
    assert_contains(error.message, "chmod 600 e.yaml");

    file_of("c.yaml", "replicas: h:1\nidentity: user:one:00000000000000ab\nkey: " KEY "0\n");
    assert_false(client_config_load("c.yaml", "", &config, &arena, &error));
    assert_contains(error.message, "c.yaml:3:6: key");
    assert_null(strstr(error.message, "00112233"));
}

static void test_the_site_file_gives_defaults_but_no_key(void **state)
{
    (void)state;
    struct client_config config;
    file_of("c.yaml", "\xef\xbb\xbf" USER "pool: mine\r\n");
    assert_false(client_config_load("c.yaml", "absent.yaml", &config, &arena, &error));
    assert_contains(error.message, "\"replicas\" is missing");

    file_of("site.yaml", "replicas: ['a:1', 'b:2']\npool: theirs\nmin_runtime: 1h\n");
    assert_true(client_config_load("c.yaml", "site.yaml", &config, &arena, &error));
    assert_int_equal(config.n_replicas, 2);
    assert_string_equal(config.pool, "mine");
    assert_string_equal(config.min_runtime, "1h");

    assert_false(client_config_load("c.yaml", file_of("site.yaml", USER), &config, &arena, &error));
    assert_contains(error.message, "site.yaml:2:6: the site-wide file may hold no key");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_is_saved_is_loaded),
        cmocka_unit_test(test_mistakes_are_placed),
        cmocka_unit_test(test_an_executor_is_checked),
        cmocka_unit_test(test_a_key_is_kept_private),
        cmocka_unit_test(test_the_site_file_gives_defaults_but_no_key),
    };
    int failed = cmocka_run_group_tests(tests, files_enter, files_leave);
    arena_close(&arena);
    return failed;
}
