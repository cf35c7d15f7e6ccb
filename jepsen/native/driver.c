/* The product's client for Python's ctypes: the same retries as the `allot` command, without a
 * process for each request. A request is a YAML (or JSON) map of its struct's members, and a reply
 * is JSON. driver.py is the other side. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/json.h"
#include "base/system.h"
#include "client/client.h"
#include "config/binding.h"
#include "wire/views.h"

#define EXPORTED __attribute__((visibility("default")))

struct driver {
    struct client *client;
    struct arena arena;
    struct buffer reply;
    struct error error;
    int file; /* In memory, since the YAML reader takes a path. */
};

static const struct call_type {
    const char *name;
    int64_t kind;
    const struct schema *schema, *reply_schema;
} call_types[] = {
    {"budget set", COMMAND_BUDGET_SET, &budget_set_schema, &receipt_schema},
    {"budget tree", QUERY_BUDGETS, &budgets_query_schema, &budgets_view_schema},
    {"submit", COMMAND_SUBMIT, &submit_schema, &receipt_schema},
    {"cancel", COMMAND_CANCEL, &cancel_schema, &receipt_schema},
    {"queue", QUERY_JOBS, &jobs_query_schema, &jobs_page_schema},
    {"status", QUERY_JOB, &job_query_schema, &job_view_schema},
    {"node drain", COMMAND_NODE_DRAIN, &node_drain_schema, &receipt_schema},
    {"node resume", COMMAND_NODE_RESUME, &node_drain_schema, &receipt_schema},
    {"node list", QUERY_NODES, &empty_schema, &nodes_view_schema},
    {"cluster status", QUERY_CLUSTER, &empty_schema, &cluster_view_schema},
    {"cluster digest", QUERY_DIGEST, &digest_query_schema, &digest_page_schema},
};

/* NULL if the configuration cannot be used, after saying why on standard error. */
EXPORTED struct driver *driver_open(const char *config_path);
EXPORTED void driver_close(struct driver *driver);

/* Returns an enum error_code. The reply, or the error's message, lasts until the next call. */
EXPORTED int driver_call(struct driver *driver, const char *name, const char *body,
                         const char *request_id, bool stale, int timeout_ms, const char **reply);

struct driver *driver_open(const char *config_path)
{
    struct driver *driver = must_alloc(sizeof *driver);
    struct client_config config;
    driver->file = memfd_create("request", MFD_CLOEXEC);
    ALLOT_ASSERT(driver->file >= 0);
    if (client_config_load(config_path, "/dev/null", &config, &driver->arena, &driver->error))
        driver->client = client_open(&config, &driver->error);
    if (driver->client)
        return driver;
    fprintf(stderr, "%s\n", driver->error.message);
    driver_close(driver);
    return NULL;
}

void driver_close(struct driver *driver)
{
    client_close(driver->client);
    arena_close(&driver->arena);
    buffer_close(&driver->reply);
    close(driver->file);
    free(driver);
}

static void *read_body(struct driver *driver, const struct schema *schema, const char *text)
{
    struct arena *arena = &driver->arena;
    ALLOT_ASSERT(ftruncate(driver->file, 0) == 0 &&
                 pwrite(driver->file, text, strlen(text), 0) == (ssize_t)strlen(text));
    const struct part *map =
        document_read(arena_printf(arena, "/proc/self/fd/%d", driver->file), arena, &driver->error);
    void *body = arena_alloc(arena, schema->size);
    return map && binding_read(map, schema, body, arena, &driver->error) ? body : NULL;
}

int driver_call(struct driver *driver, const char *name, const char *body, const char *request_id,
                bool stale, int timeout_ms, const char **reply)
{
    const struct call_type *type = call_types;
    while (strcmp(type->name, name) != 0) {
        type++;
        ALLOT_ASSERT(type < call_types + COUNT_OF(call_types));
    }
    arena_reset(&driver->arena);
    struct request request = {
        .kind = type->kind,
        .schema = type->schema,
        .body = read_body(driver, type->schema, body),
        .reply_schema = type->reply_schema,
        .reply = arena_alloc(&driver->arena, type->reply_schema->size),
        .request_id = request_id,
        .stale = stale,
        .deadline_ms = monotonic_ms() + timeout_ms,
    };
    *reply = driver->error.message;
    if (!request.body)
        return ERROR_USAGE;
    if (!client_call(driver->client, &request, &driver->arena, &driver->error))
        return (int)driver->error.code;
    driver->reply.size = 0;
    json_write_object(&driver->reply, type->reply_schema, request.reply);
    *reply = buffer_text(&driver->reply);
    return ERROR_NONE;
}
