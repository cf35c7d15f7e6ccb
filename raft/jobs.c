#include <stdlib.h>

#include <utlist.h>

#include "raft/consensus_private.h"

struct job *job_new(enum disk_write_kind kind, void (*done)(struct consensus *, struct job *))
{
    struct job *job = must_alloc(sizeof *job);
    job->write.kind = kind;
    job->done = done;
    return job;
}

static void enqueue(struct consensus *consensus, struct job *job)
{
    job->submitted_ms = now_ms(consensus);
    DL_APPEND(consensus->jobs, job);
    consensus->host.disk->submit(consensus->host.disk, &job->write);
}

void jobs_save_vote(struct consensus *consensus)
{
    if (!consensus->is_vote_unwritten)
        return;
    consensus->is_vote_unwritten = false;
    struct job *job = job_new(WRITE_VOTE, NULL);
    job->write.vote = consensus->vote;
    enqueue(consensus, job);
    consensus->host.disk->wait(consensus->host.disk);
}

void job_submit(struct consensus *consensus, struct job *job)
{
    jobs_save_vote(consensus);
    enqueue(consensus, job);
}

static void finish(struct consensus *consensus, struct job *job)
{
    DL_DELETE(consensus->jobs, job);
    if (job->done)
        job->done(consensus, job);
    buffer_close(&job->bytes);
    changes_free(job->copied);
    free(job);
}

bool jobs_finish_next(struct consensus *consensus)
{
    struct job *job = consensus->jobs;
    if (job && job->write.kind == WRITE_CHECKPOINT && !job->write.is_durable && job->next &&
        job->next->write.kind == WRITE_ENTRIES)
        job = job->next;
    if (!job || !job->write.is_durable ||
        (job->write.kind == WRITE_ENTRIES && guard_holds_append(consensus)))
        return false;
    finish(consensus, job);
    return true;
}

const struct job *jobs_first_unwritten(const struct consensus *consensus, enum disk_write_kind kind)
{
    const struct job *job = consensus->jobs;
    while (job && (job->write.is_durable || job->write.kind != kind))
        job = job->next;
    return job;
}

void jobs_drain(struct consensus *consensus)
{
    while (consensus->jobs) {
        consensus->host.disk->wait(consensus->host.disk);
        finish(consensus, consensus->jobs);
    }
}

/* The core sets the term and then the vote. Both reach the disk in one write, before anything that
 * depends on them leaves this process; that saves a sync, and no crash can part them. */
static int set_term(struct raft_io *io, raft_term term)
{
    struct consensus *consensus = io->impl;
    consensus->vote = (struct disk_vote){.term = (int64_t)term};
    consensus->is_vote_unwritten = true;
    return 0;
}

static int set_vote(struct raft_io *io, raft_id candidate)
{
    struct consensus *consensus = io->impl;
    consensus->vote.candidate = (int64_t)candidate;
    consensus->is_vote_unwritten = true;
    return 0;
}

/* An append always follows, and its write replaces the rest of the log. */
static int truncate_log(struct raft_io *io, raft_index index)
{
    struct consensus *consensus = io->impl;
    /* Some versions ask before every append, when a leader has already begun that entry's era. */
    if ((int64_t)index == outline_end(&consensus->outline))
        return 0;
    outline_drop_from(&consensus->outline, (int64_t)index);
    if (eras_drop_from(consensus, (int64_t)index))
        eras_refresh(consensus);
    return 0;
}

static void on_appended(struct consensus *consensus, struct job *job)
{
    struct raft_io_append *request = job->request;
    consensus->owes_recount = false;
    request->cb(request, 0);
}

static void note_arrival(struct consensus *consensus, int64_t index)
{
    const struct packet *packet = consensus->arriving;
    if (!packet || is_leading(consensus))
        return;
    ALLOT_ASSERT(index > packet->index && index <= packet->index + (int64_t)packet->n_entries);
    const struct disk_entry *entry = &packet->entries[index - packet->index - 1];
    if (entry->type == ENTRY_MEMBERSHIP) {
        eras_add(consensus, index, entry->data);
        eras_refresh(consensus);
    }
}

/* The core keeps the entries' bytes until it is called back. */
static int append(struct raft_io *io, struct raft_io_append *request,
                  const struct raft_entry entries[], unsigned count, raft_io_append_cb callback)
{
    struct consensus *consensus = io->impl;
    struct job *job = job_new(WRITE_ENTRIES, on_appended);
    request->cb = callback;
    job->request = request;
    job->write.index = outline_end(&consensus->outline);
    for (size_t i = 0; i < count; i++) {
        int64_t index = job->write.index + (int64_t)i;
        note_arrival(consensus, index);
        struct disk_entry entry = core_export(consensus, index, &entries[i]);
        buffer_add(&job->bytes, &entry, sizeof entry);
        outline_add(&consensus->outline, entry.term, entry.data.size);
    }
    job->write.entries = (const struct disk_entry *)job->bytes.data;
    job->write.n_entries = count;
    guard_accept_append(consensus);
    job_submit(consensus, job);
    return 0;
}

void jobs_bind(struct raft_io *io)
{
    io->set_term = set_term;
    io->set_vote = set_vote;
    io->truncate = truncate_log;
    io->append = append;
}
