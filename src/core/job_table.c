#include "core/job_table.h"

#include <stdlib.h>

enum { PAGE_JOBS = 256 };

struct job_page {
    size_t count;
    struct job *jobs[PAGE_JOBS];
};

void job_table_close(struct job_table *table)
{
    for (size_t i = 0; i < table->pages.count; i++)
        free(table->pages.items[i]);
    free(table->pages.items);
    *table = (struct job_table){0};
}

struct job *job_table_get(const struct job_table *table, int64_t id)
{
    size_t number = (size_t)id / PAGE_JOBS;
    if (number >= table->pages.count || !table->pages.items[number])
        return NULL;
    return table->pages.items[number]->jobs[id % PAGE_JOBS];
}

struct job *job_table_next(const struct job_table *table, int64_t after)
{
    size_t id = (size_t)max_i64(after, 0) + 1;
    while (id / PAGE_JOBS < table->pages.count) {
        const struct job_page *page = table->pages.items[id / PAGE_JOBS];
        if (page && page->jobs[id % PAGE_JOBS])
            return page->jobs[id % PAGE_JOBS];
        id += page ? 1 : PAGE_JOBS - id % PAGE_JOBS;
    }
    return NULL;
}

void job_table_add(struct job_table *table, int64_t id, struct job *job)
{
    ALLOT_ASSERT(id > 0 && !job_table_get(table, id));
    size_t number = (size_t)id / PAGE_JOBS;
    while (table->pages.count <= number)
        VECTOR_PUSH(&table->pages, NULL);
    struct job_page **page = &table->pages.items[number];
    if (!*page)
        *page = must_alloc(sizeof **page);
    (*page)->jobs[id % PAGE_JOBS] = job;
    (*page)->count++;
    table->count++;
}

void job_table_remove(struct job_table *table, int64_t id)
{
    ALLOT_ASSERT(job_table_get(table, id));
    struct job_page **page = &table->pages.items[id / PAGE_JOBS];
    (*page)->jobs[id % PAGE_JOBS] = NULL;
    table->count--;
    if (--(*page)->count == 0) {
        free(*page);
        *page = NULL;
    }
}
