#include "client/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "client/client_private.h"

struct request_id request_id_make(void)
{
    struct request_id id;
    snprintf(id.text, sizeof id.text, "%012" PRIx64 "-%016" PRIx64, wall_ms() & 0xffffffffffff,
             random_id());
    return id;
}

struct client *client_open_with_book(const struct client_config *config, const char *book_path,
                                     struct error *error)
{
    struct client *client = must_alloc(sizeof *client);
    client->interrupt = -1;
    if (dialer_init(&client->dialer, config, book_path, error))
        return client;
    client_close(client);
    return NULL;
}

struct client *client_open(const struct client_config *config, struct error *error)
{
    return client_open_with_book(config, NULL, error);
}

struct client *client_open_learning(const struct client_config *config, struct error *error)
{
    struct arena arena = {0};
    struct client *client = client_open_with_book(
        config, config->path ? address_book_path(config->path, &arena) : NULL, error);
    arena_close(&arena);
    return client;
}

void client_update_config(const struct client *client, struct client_config *config,
                          struct arena *arena)
{
    const struct book_page *page = &client->dialer.book.page;
    if (!page->n_replicas || config->replicas_ms == page->replicas_ms)
        return;
    config->replicas_ms = page->replicas_ms;
    config->replicas = ARENA_NEW(arena, const char *, page->n_replicas);
    for (config->n_replicas = 0; config->n_replicas < page->n_replicas; config->n_replicas++)
        config->replicas[config->n_replicas] =
            arena_copy_text(arena, page->replicas[config->n_replicas]);
}

void client_close(struct client *client)
{
    if (!client)
        return;
    dialer_close(&client->dialer);
    arena_close(&client->key_arena);
    free(client->unsettled_id);
    buffer_close(&client->body);
    buffer_close(&client->frame);
    free(client);
}

void client_interrupt_on(struct client *client, int descriptor)
{
    client->interrupt = descriptor;
}

const char *client_replica(const struct client *client)
{
    return client->current->address;
}

const struct key_notice *client_new_key(const struct client *client)
{
    return client->new_key.key ? &client->new_key : NULL;
}

bool client_was_waiting(const struct client *client)
{
    return client->was_waiting;
}

struct link *client_detach(struct client *client)
{
    struct link *link = client->current->link;
    client->current->link = NULL;
    client->current = NULL;
    return link;
}
