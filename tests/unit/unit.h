/* cmocka, with the headers that it expects to come first. */
#ifndef ALLOT_TESTS_UNIT_H
#define ALLOT_TESTS_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#ifdef __clang_analyzer__
/* cmocka does not declare that a failed check never returns. */
#define _assert_true(result, expression, file, line) ((result) ? (void)0 : __builtin_trap())
#define _fail(file, line) __builtin_trap()
#endif

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *whole_ = (text);                                                               \
        if (!strstr(whole_, (part)))                                                               \
            fail_msg("\"%s\" does not contain \"%s\"", whole_, (part));                            \
    } while (0)

#endif
