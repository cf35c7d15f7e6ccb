/* The three configuration files. What is accepted must read back the same once it is written. */
#include "config/binding.h"
#include "config/config.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/roundtrip.h"

enum { SERVER, EXECUTOR, CLIENT, SITE, CHOICES };

#define KEY "key: 000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\n"
#define CLIENT_FILE "replicas: [a:1, '[::1]:2']\nidentity: user:alice:0000000000000001\n" KEY

union config {
    struct server_config server;
    struct executor_config executor;
    struct client_config client;
};

void fuzz_make_seeds(struct arena *arena)
{
    static const char *const seeds[CHOICES] = {
        [SERVER] = "cluster: lab\nname: a\ndata: data\nsecret_file: /secret\nlisten: a:2\n"
                   "replicas:\n  - {id: 1, name: a, address: 'a:1', site: \"x\\ty\"}\n"
                   "  - id: 2\n    name: b\n    address: b:1\n"
                   "administrator: user:root:0000000000000001\nadministrator_unix_user: nobody\n"
                   "election_timeout: 1s\ncheckpoint_entries: 10\ntrailing_entries: 10\n",
        [EXECUTOR] = "replicas: a:1\nidentity: node:n1:0000000000000001\n" KEY
                     "spool: spool\nhost: n1\ngpus: 8\ncpus: 64\nmemory: 1.5T\nallow_root: true\n",
        [CLIENT] = CLIENT_FILE "budget: a/x # A comment.\npool: |\n  p\nmin_runtime: 1h\n",
        [SITE] = "---\nreplicas:\n- &first a:1\npool: !!str p\n...\n",
    };
    (void)arena;
    for (size_t i = 0; i < CHOICES; i++)
        fuzz_seed_choice(i, bytes_of_text(seeds[i]));
}

static bool load(size_t choice, struct bytes contents, union config *config, struct arena *arena)
{
    struct error error = {0};
    const char *path = fuzz_file("config.yaml", contents, arena), *site_path = "";
    if (choice == SITE) {
        site_path = path;
        path = fuzz_file("client.yaml", bytes_of_text(CLIENT_FILE), arena);
    }
    bool ok = choice == SERVER ? server_config_load(path, &config->server, arena, &error)
              : choice == EXECUTOR
                  ? executor_config_load(path, &config->executor, arena, &error)
                  : client_config_load(path, site_path, &config->client, arena, &error);
    return fuzz_outcome(ok, &error);
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    static const struct schema *const schemas[CHOICES] = {
        &server_config_schema, &executor_config_schema, &client_config_schema,
        &client_config_schema};
    size_t choice = fuzz_choose(&input, CHOICES);
    union config config, again;
    if (!load(choice, input, &config, arena))
        return;
    struct buffer written = {0};
    binding_write(&written, schemas[choice], &config);
    ALLOT_ASSERT(load(choice == SITE ? CLIENT : choice, buffer_bytes(&written), &again, arena));
    roundtrip_require_equal(schemas[choice], &config, &again);
    buffer_close(&written);
}
