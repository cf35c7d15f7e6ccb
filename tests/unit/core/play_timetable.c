/* The scenarios' options begin= and start-by=, which count from the start of the case, or with a +
 * from now; and `reason JOB`. */
#include "tests/unit/core/play.h"

static struct moment moment_of(const char *text)
{
    if (!text || !*text)
        return (struct moment){0};
    return *text == '+' ? (struct moment){.in_ms = play_duration(text + 1, 0)}
                        : (struct moment){.at_ms = LAB_EPOCH_MS + play_duration(text, 0)};
}

static void read_times(struct play *play, struct submit *submit)
{
    submit->begin = moment_of(play_option(play, "begin"));
    submit->start_by = moment_of(play_option(play, "start-by"));
}

static void choose_fields(struct play *play, struct update *update)
{
    update->fields |= (play_option(play, "begin") ? UPDATE_BEGIN : 0) |
                      (play_option(play, "start-by") ? UPDATE_START_BY : 0);
}

static void do_reason(struct play *play)
{
    SAY("%s\n", lab_job(&play->lab, play_number(play->words[1], 0))->reason);
}

const struct play_part play_timetable = {&(struct verb){"reason", do_reason}, 1,
                                         .submit = read_times, .update = choose_fields};
