#include "http/openapi.h"

#include <stdlib.h>
#include <string.h>

#include <jansson.h>

#include "http/events.h"
#include "http/form.h"
#include "http/ledger_routes.h"
#include "http/output.h"
#include "http/routes.h"

struct writing {
    json_t *schemas;
    struct arena arena;
};

static const char *const type_names[] = {
    [FIELD_INT] = "integer",   [FIELD_BOOL] = "boolean", [FIELD_REAL] = "number",
    [FIELD_TEXT] = "string",   [FIELD_BYTES] = "string", [FIELD_DIGEST] = "string",
    [FIELD_STRUCT] = "object",
};

static json_t *describe_reply(struct writing *writing, const struct schema *schema);
static json_t *describe_form(struct writing *writing, const struct form *form, const char *path);

static json_t *describe_scalar(enum field_type type, bool is_scaled, const char *const *labels)
{
    if (!labels && type == FIELD_INT && !is_scaled)
        return json_pack("{ssss}", "type", "integer", "format", "int64");
    if (!labels)
        return json_pack("{ss}", "type", is_scaled ? "number" : type_names[type]);
    json_t *words = json_array();
    for (; *labels; labels++)
        if (**labels)
            json_array_append_new(words, json_string(*labels));
    return json_pack("{ssso}", "type", "string", "enum", words);
}

static json_t *list_of(json_t *item)
{
    return json_pack("{ssso}", "type", "array", "items", item);
}

static json_t *or_null(json_t *described)
{
    json_t *type = json_object_get(described, "type");
    if (!type)
        return json_pack("{s[o{ss}]}", "anyOf", described, "type", "null");
    json_object_set_new(described, "type", json_pack("[Os]", type, "null"));
    if (json_object_get(described, "enum"))
        json_array_append_new(json_object_get(described, "enum"), json_null());
    return described;
}

/* As base/json.c writes it. */
static json_t *describe_member(struct writing *writing, const struct field *field)
{
    json_t *item = field->type == FIELD_STRUCT
                       ? describe_reply(writing, field->schema)
                       : describe_scalar(field->type, field->flags & (THOUSANDTHS | MILLIONTHS),
                                         field->labels);
    bool may_be_negative = field->flags & NULL_IF_NEGATIVE;
    if (field->is_list)
        item = list_of(may_be_negative ? or_null(item) : item);
    return field->flags & NULL_IF_ZERO || (may_be_negative && !field->is_list) ? or_null(item)
                                                                               : item;
}

static json_t *describe_reply(struct writing *writing, const struct schema *schema)
{
    static const char milli[] = "milli_";
    if (!json_object_get(writing->schemas, schema->name)) {
        json_t *members = json_object(), *required = json_array();
        json_t *object =
            json_pack("{sssoso}", "type", "object", "properties", members, "required", required);
        json_object_set_new(writing->schemas, schema->name, object);
        if (schema == &ledger_line_schema)
            json_object_set_new(object, "additionalProperties", json_true());
        for (size_t i = 0; i < schema->n_fields; i++) {
            const struct field *field = &schema->fields[i];
            bool renamed =
                field->flags & THOUSANDTHS && strncmp(field->name, milli, strlen(milli)) == 0;
            const char *name = field->name + (renamed ? strlen(milli) : 0);
            if (!(field->flags & HIDDEN))
                json_object_set_new(members, name, describe_member(writing, field));
            if (!(field->flags & (HIDDEN | OMIT_IF_ZERO)))
                json_array_append_new(required, json_string(name));
        }
    }
    return json_pack("{ss+}", "$ref", "#/components/schemas/", schema->name);
}

static json_t *describe_input(struct writing *writing, const struct input *input)
{
    const struct field *field = input->field;
    if (input->kind == INPUT_ENVIRONMENT)
        return json_pack("{sss{ss}}", "type", "object", "additionalProperties", "type", "string");
    json_t *item = field->type == FIELD_STRUCT
                       ? describe_form(writing, form_of(field->schema, &writing->arena), "")
                       : describe_scalar(field->type, input->scale > 1, input->labels);
    return field->is_list || input->kind == INPUT_SET ? list_of(item) : item;
}

static bool is_in_path(struct writing *writing, const struct input *input, const char *path)
{
    return strstr(path, arena_printf(&writing->arena, "{%s}", input->name));
}

static json_t *describe_form(struct writing *writing, const struct form *form, const char *path)
{
    json_t *members = json_object(), *required = json_array();
    for (const struct input *input = form->inputs; input < form->inputs + form->count; input++) {
        if (is_in_path(writing, input, path))
            continue;
        json_object_set_new(members, input->name, describe_input(writing, input));
        if (input->required)
            json_array_append_new(required, json_string(input->name));
    }
    return json_pack("{sssososb}", "type", "object", "properties", members, "required", required,
                     "additionalProperties", false);
}

static json_t *describe_extra(const char *name, const char *where, const char *type,
                              const char *meaning)
{
    return json_pack("{sssssss{ss}}", "name", name, "in", where, "description", meaning, "schema",
                     "type", type);
}

static json_t *describe_parameters(struct writing *writing, const struct route *route,
                                   const struct form *form)
{
    json_t *all = json_array();
    for (const struct input *input = form->inputs; input < form->inputs + form->count; input++) {
        bool in_path = is_in_path(writing, input, route->path);
        if (in_path || !route_has_body(route))
            json_array_append_new(all, json_pack("{sssssbsbso}", "name", input->name, "in",
                                                 in_path ? "path" : "query", "required",
                                                 in_path || input->required, "explode", false,
                                                 "schema", describe_input(writing, input)));
    }
    if (route_may_be_stale(route))
        json_array_append_new(all,
                              describe_extra("stale", "query", "boolean",
                                             "This replica answers, with no need of a quorum"));
    if (route_is_command(route) && !route->is_sessions)
        json_array_append_new(all, describe_extra("Idempotency-Key", "header", "string",
                                                  "A repeat within 24 hours is done only once"));
    if (route->type && strcmp(route->type, TYPE_EVENTS) == 0)
        json_array_append_new(all, describe_extra("Last-Event-ID", "header", "string",
                                                  "Resumes after this event, on any replica"));
    return all;
}

static json_t *describe_content(const char *type, json_t *schema)
{
    return json_pack("{s#{so}}", type, (int)strcspn(type, ";"), "schema", schema);
}

static json_t *describe_route(struct writing *writing, const struct route *route)
{
    const struct form *form =
        form_of(route->schema ? route->schema : &empty_schema, &writing->arena);
    json_t *content = describe_content(
        route->type ? route->type : TYPE_JSON,
        route->reply ? describe_reply(writing, route->reply)
                     : json_pack("{ss}", "type", route->type ? "string" : "object"));
    const char *status =
        arena_printf(&writing->arena, "%u", route->status ? route->status : MHD_HTTP_OK);
    json_t *operation = json_pack(
        "{sssssos{s{ssso}s{ssso}}}", "operationId", route->name, "summary", route->summary,
        "parameters", describe_parameters(writing, route, form), "responses", status, "description",
        "Success", "content", content, "default", "description", "A refusal or a failure",
        "content", describe_content(TYPE_JSON, describe_reply(writing, &failure_schema)));
    if (route_has_body(route)) {
        json_t *body = describe_form(writing, form, route->path);
        bool is_required = json_array_size(json_object_get(body, "required"));
        json_object_set_new(operation, "requestBody",
                            json_pack("{sbso}", "required", is_required, "content",
                                      describe_content(TYPE_JSON, body)));
    }
    if (route->is_public)
        json_object_set_new(operation, "security", json_array());
    return operation;
}

static json_t *describe_paths(struct writing *writing)
{
    json_t *paths = json_object();
    for (const struct route *route = routes; route->method; route++) {
        if (!route->name)
            continue;
        char *method = arena_copy_text(&writing->arena, route->method);
        for (char *letter = method; *letter; letter++)
            *letter = (char)(*letter - 'A' + 'a');
        if (!json_object_get(paths, route->path))
            json_object_set_new(paths, route->path, json_object());
        json_object_set_new(json_object_get(paths, route->path), method,
                            describe_route(writing, route));
    }
    return paths;
}

static void write_document(struct http *http)
{
    static const struct schema *const events[] = {&event_schema, &status_event_schema,
                                                  &output_event_schema};
    struct writing writing = {.schemas = json_object()};
    json_t *paths = describe_paths(&writing);
    for (size_t i = 0; i < COUNT_OF(events); i++)
        json_decref(describe_reply(&writing, events[i]));
    json_t *document = json_pack(
        "{sss{ssssss}s[{s[]}{s[]}]sos{sos{s{ssss}s{ssssss}}}}", "openapi", "3.1.0", "info", "title",
        "Allot", "version", ALLOT_VERSION, "description",
        "Times are milliseconds since the Unix epoch. Later releases may add members to a reply.",
        "security", "token", "session", "paths", paths, "components", "schemas", writing.schemas,
        "securitySchemes", "token", "type", "http", "scheme", "bearer", "session", "type", "apiKey",
        "in", "cookie", "name", http->cookie_name);
    char *text = json_dumps(document, JSON_INDENT(1));
    ALLOT_ASSERT(text);
    buffer_printf(&http->openapi, "%s\n", text);
    free(text);
    json_decref(document);
    arena_close(&writing.arena);
}

void serve_openapi(struct exchange *exchange)
{
    struct http *http = exchange->http;
    if (!http->openapi.size)
        write_document(http);
    buffer_add(&exchange->out, http->openapi.data, http->openapi.size);
    exchange_reply(exchange, MHD_HTTP_OK, TYPE_JSON);
}
