/* The small parsers of text: quantities, addresses, identities, scripts and ledger lines. */
#include <stdlib.h>
#include <string.h>

#include "base/calendar.h"
#include "base/pattern.h"
#include "base/text.h"
#include "client/batch.h"
#include "client/cli/courier.h"
#include "client/cli/ledger_csv.h"
#include "client/cli/script.h"
#include "client/launch_flags.h"
#include "client/shape_flags.h"
#include "config/number.h"
#include "core/chain.h"
#include "core/constraint.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/slurm_text.h"
#include "wire/address.h"
#include "wire/keyring.h"
#include "wire/keys.h"

/* The text has no NUL inside, and no slack after it that would hide a read past its end. */
typedef void parser(const char *text, struct arena *arena);

static void check_duration(const char *text, struct arena *arena)
{
    (void)arena;
    struct error error = {0};
    int64_t ms, again;
    if (!fuzz_outcome(parse_duration(text, &ms, &error), &error))
        return;
    ALLOT_ASSERT(ms >= 0 && ms <= DURATION_MAX_MS && *show_rough_duration(ms).text);
    ALLOT_ASSERT(parse_duration(show_duration(ms).text, &again, &error) && again == ms);
}

static void check_time(const char *text, struct arena *arena)
{
    (void)arena;
    struct error error = {0};
    struct head head;
    int64_t ms, again;
    ALLOT_ASSERT(zone_choose("Australia/Lord_Howe", &error));
    if (fuzz_outcome(parse_time(text, 20000 * DAY_MS, &ms, &error), &error))
        ALLOT_ASSERT(parse_time(show_time(ms).text, 0, &again, &error) && again == ms &&
                     next_day_ms(ms) > ms);
    fuzz_outcome(head_parse(text, &head, &error), &error);
}

static void check_numbers(const char *text, struct arena *arena)
{
    (void)arena;
    struct error error = {0};
    int64_t value, again;
    bool is_percent;
    if (fuzz_outcome(parse_integer(text, -5, INT64_MAX, &value, &error), &error))
        ALLOT_ASSERT(value >= -5);
    if (fuzz_outcome(parse_memory(text, &value, &error), &error))
        ALLOT_ASSERT(value >= 0 && *show_memory(value).text);
    for (int64_t scale = 1; scale <= MILLION; scale *= THOUSAND) {
        if (fuzz_outcome(parse_decimal(text, scale, &value, &error), &error))
            ALLOT_ASSERT(parse_decimal(show_decimal(value, scale).text, scale, &again, &error) &&
                         again == value);
        bool ok = number_parse(text, scale, scale == THOUSAND, &value, &is_percent, &error);
        ALLOT_ASSERT(!fuzz_outcome(ok, &error) || value >= 0);
    }
}

static void check_batch(const char *text, struct arena *arena)
{
    struct error error = {0};
    struct submit submit = {0};
    if (fuzz_outcome(batch_read_array(text, &submit, arena, &error), &error))
        ALLOT_ASSERT(submit.n_array > 0 && submit.n_array <= ARRAY_JOBS_MAX);
    if (fuzz_outcome(batch_read_after((struct words){&text, 1}, &submit, arena, &error), &error))
        ALLOT_ASSERT(submit.n_after > 0 && submit.after[submit.n_after - 1].job > 0);
}

static void check_shapes(const char *text, struct arena *arena)
{
    struct error error = {0};
    struct draft draft = {
        .milli_gpus = {true, WHOLE_GPU}, .require = {&text, 1}, .other_gpus = text};
    struct submit submit = {0};
    struct job job = {0};
    if (fuzz_outcome(draft_shape(&draft, &submit, arena, &error), &error))
        ALLOT_ASSERT(submit.n_other_sizes > 0 && submit.milli_gpus == WHOLE_GPU);
    shape_read_constraint(&draft, &submit, arena);
    if (!fuzz_outcome(constraint_check(&submit, &error), &error) || !submit.n_require)
        return;
    constraint_resolve(&submit, &job, arena);
    ALLOT_ASSERT(!constraint_admits_node(job_constraint(&job), &(struct node){0}));
}

static void check_signal(const char *text, struct arena *arena)
{
    struct error error = {0};
    struct submit submit = {0};
    if (fuzz_outcome(launch_read_signal(text, &submit.launch, arena, &error), &error))
        ALLOT_ASSERT(launch_options_check(&submit, &error));
}

static void check_address(const char *text, struct arena *arena)
{
    (void)arena;
    struct error error = {0};
    struct address address;
    if (fuzz_outcome(address_parse(text, &address, &error), &error))
        ALLOT_ASSERT(*address.host && *address.port && strstr(text, address.host));
}

static void check_keyring(const char *text, struct arena *arena)
{
    (void)arena;
    struct error error = {0};
    struct keyring keyring;
    if (fuzz_outcome(keyring_parse(text, &keyring, &error), &error))
        ALLOT_ASSERT(!keyring.spare_is || keyring.spare.id != keyring.used.id);
}

static void check_identity(const char *text, struct arena *arena)
{
    (void)arena;
    struct error error = {0};
    struct principal principal, again;
    struct credential credential;
    if (fuzz_outcome(principal_parse(text, &principal, &error), &error))
        ALLOT_ASSERT(principal_parse(principal_format(&principal).text, &again, &error) &&
                     again.kind == principal.kind && again.nonce == principal.nonce &&
                     strcmp(again.name, principal.name) == 0);
    if (fuzz_outcome(credential_parse("user:a:0000000000000001", text, &credential, &error),
                     &error))
        ALLOT_ASSERT(strlen(text) == DIGEST_HEX_SIZE - 1);
}

static void check_escaping(const char *text, struct arena *arena)
{
    (void)arena;
    struct buffer escaped = {0};
    struct nearest nearest = {.word = text};
    text_escape(&escaped, text);
    ALLOT_ASSERT(text_is_printable(buffer_text(&escaped)));
    nearest_offer(&nearest, "min-runtime");
    buffer_close(&escaped);
}

static void check_script(const char *text, struct arena *arena)
{
    static const struct client_config config = {.budget = "", .pool = "", .min_runtime = ""};
    struct error error = {0};
    struct draft draft = {0};
    struct submit submit;
    const char *path = fuzz_file("job.sh", bytes_of_text(text), arena);
    if (fuzz_outcome(script_read(path, &draft, arena, &error), &error) &&
        fuzz_outcome(draft_finish(&draft, &config, &submit, arena, &error), &error))
        ALLOT_ASSERT(submit.script.size <= strlen(text) && submit.milli_gpus >= 0);
}

/* No fuzzer can guess a hash, so an '@' stands for that of the line before. */
static void check_ledger(const char *text, struct arena *arena)
{
    struct chain chain = {0};
    struct error error = {0};
    char *rest = arena_copy_text(arena, text), hash[DIGEST_HEX_SIZE];
    for (bool ok = true; ok && rest;) {
        char *after = strsep(&rest, "\n");
        const char *line = strsep(&after, "@");
        hex_encode(chain.head_hash.bytes, DIGEST_BYTES, hash);
        if (after)
            line = arena_printf(arena, "%s%s%s", line, hash, after);
        struct ledger_csv csv = {0};
        fuzz_outcome(ledger_csv_add(&csv, bytes_of_text(line), &error), &error);
        ledger_csv_close(&csv);
        int64_t before = chain.lines;
        ok = fuzz_outcome(chain_add(&chain, bytes_of_text(line), &error), &error);
        ALLOT_ASSERT(chain.lines == before + ok);
    }
    chain_close(&chain);
}

#define USAGE_LINE(seq, from, to)                                                                  \
    "{\"seq\":" #seq ",\"time_ms\":1,\"kind\":\"usage\",\"job\":1,\"attempt\":1,\"budget\":\"a\"," \
    "\"pool\":\"p\",\"milli_gpus\":1,\"from_ms\":" #from ",\"to_ms\":" #to                         \
    ",\"allocated\":true,\"prev\":\"@\"}\n"

static void check_pattern(const char *text, struct arena *arena)
{
    (void)arena;
    struct buffer name = {0};
    struct error error = {0};
    struct pattern_values values = {INT64_MAX, 2, 3, 4, 5, "a/b", "user", "host"};
    bool ok = fuzz_outcome(pattern_expand(&name, text, &values, &error), &error);
    ALLOT_ASSERT(ok == pattern_check(text, &error) && strlen(buffer_text(&name)) == name.size);
    buffer_close(&name);
}

/* A copy that is kept holds a stamp, and an archive that followed a line. */
static void check_courier(const char *text, struct arena *arena)
{
    struct cli cli = {0};
    struct locker locker = {&cli, .path = arena_printf(arena, "%s/locker", fuzz_directory())};
    struct courier_round round = {.locker = &locker};
    for (const char *at = text; *at; at++)
        if (!fuzz_outcome(courier_hear(&round, (struct bytes){(const uint8_t *)at, 1}, &cli.error),
                          &cli.error))
            break;
    for (enum parcel parcel = 0; parcel < PARCELS; parcel++) {
        struct buffer archive = {0};
        if (locker_read_parcel(&locker, parcel, &archive))
            ALLOT_ASSERT(locker_stamp(&locker, parcel) &&
                         strstr(text, arena_printf(arena, "\n%s", buffer_text(&archive))));
        buffer_close(&archive);
    }
    locker_empty(&locker);
    buffer_close(&round.heard);
    buffer_close(&round.to_say);
    arena_close(&cli.arena);
}

static const struct {
    parser *check;
    const char *examples[3];
} parsers[] = {
    {check_duration, {"1.5h30m250ms", "2-03:04:05", "7d"}},
    {check_time, {"2026-04-05T01:45:00.5+10:30", "2026-03 Europe/Berlin", "-7d"}},
    {check_numbers, {"1.5GiB", "1 234,5%", "-1.25E+1"}},
    {check_batch, {"1,5,10-20:2%3", "7:failed,8"}},
    {check_address, {"host.example:7400", "[::1]:1"}},
    {check_identity,
     {"replica:a:00000000000000ff-0000002a+0000000000000007",
      "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f"}},
    {check_keyring,
     {"0000002a 000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\n"
      "old 000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f\n"}},
    {check_escaping, {"caf\xc3\xa9\x1b\xf0\x9f\x98\x80", "min_runtime"}},
    {check_script,
     {"#!/bin/sh\r\n#ALLOT --budget=a --gpus 2 --min-runtime '1h' --clean-env # why\r\ntrain\r\n",
      "#!/bin/sh\n#ALLOT --nodes 2 --gpus-per-node 8 --env \"A=b\\ c\" --mem 1G --priority -1\n"
      "#ALLOT --budget a --min-runtime 0 --chdir x --time 1d --grace 5s --cpus 1.5 --no-resume\n"}},
    {check_ledger, {USAGE_LINE(1, 5, 6) USAGE_LINE(2, 6, 9)}},
    {check_shapes, {"4,2,0.5", "gpu=h100|h200, rack=r/1"}},
    {check_signal, {"B:SIGUSR1@90s", "15"}},
    {check_pattern, {"logs/%x-%j.%T.%3n", "%A_%a-%u%%"}},
    {check_sbatch, {SBATCH_EXAMPLES}},
    {check_srun, {SRUN_EXAMPLES}},
    {check_sacct, {SACCT_EXAMPLE}},
    {check_courier,
     {"parcel prompt 7 3\nabcwant prompt\nlarge files\n", "parcel files 1000000000000000000 1\nx",
      "forget\n"}},
    {check_hostlist, {"a[08-10,3]b[1-2],c", "n9 n10,n011"}},
};

void fuzz_make_seeds(struct arena *arena)
{
    (void)arena;
    for (size_t i = 0; i < COUNT_OF(parsers); i++)
        for (size_t j = 0; j < COUNT_OF(parsers[i].examples) && parsers[i].examples[j]; j++)
            fuzz_seed_choice(i, bytes_of_text(parsers[i].examples[j]));
}

void fuzz_one(struct bytes input, struct arena *arena)
{
    parser *check = parsers[fuzz_choose(&input, COUNT_OF(parsers))].check;
    char *text = strndup((const char *)input.data, input.size);
    ALLOT_ASSERT(text);
    check(text, arena);
    free(text);
}
