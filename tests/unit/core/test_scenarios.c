/* Plays each file in tests/scenarios: the lines that start with ">" are commands, and what follows
 * each is what must then happen. With ALLOT_REWRITE set it writes what did happen, for the author
 * to review. */
#include <glob.h>
#include <stdlib.h>

#include "base/system.h"
#include "tests/unit/core/play.h"
#include "tests/unit/unit.h"

static void compare(const char *path, const char *expected, const char *told)
{
    for (int line = 1; *expected || *told; line++) {
        int expected_size = (int)strcspn(expected, "\n"), told_size = (int)strcspn(told, "\n");
        if (expected_size != told_size || memcmp(expected, told, (size_t)told_size) != 0)
            fail_msg("%s:%d\nexpected: %.*s\n     got: %.*s", path, line, expected_size, expected,
                     told_size, told);
        expected += expected_size + (expected[expected_size] != 0);
        told += told_size + (told[told_size] != 0);
    }
}

/* A line that starts with "==" begins a new case, on a new cluster. */
static void test_file(void **state)
{
    const char *path = *state;
    struct buffer expected = {0};
    struct error error;
    struct play played = {0}, *play = &played;
    assert_true(file_read(path, SIZE_MAX, &expected, &error));
    char *rest = arena_copy_text(&play->arena, buffer_text(&expected));
    for (char *line; (line = strsep(&rest, "\n")) && rest;) {
        if (*line == '=')
            play_begin(play);
        if (!*line || strchr("#>=", *line))
            SAY("%s\n", line);
        if (*line == '>')
            play_command(play, line);
    }
    if (getenv("ALLOT_REWRITE"))
        assert_true(file_replace(path, buffer_bytes(&play->told), 0644, &error));
    compare(path, buffer_text(&expected), buffer_text(&play->told));
    play_close(play);
    buffer_close(&expected);
}

int main(void)
{
    glob_t files;
    ALLOT_ASSERT(glob("../../scenarios/*.txt", 0, NULL, &files) == 0);
    struct CMUnitTest *tests = must_alloc(files.gl_pathc * sizeof *tests);
    for (size_t i = 0; i < files.gl_pathc; i++)
        tests[i] = (struct CMUnitTest){
            .name = files.gl_pathv[i], .test_func = test_file, .initial_state = files.gl_pathv[i]};
    int failed = _cmocka_run_group_tests("scenarios", tests, files.gl_pathc, NULL, NULL);
    free(tests);
    globfree(&files);
    return failed;
}
