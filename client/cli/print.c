#include "client/cli/print.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "config/binding.h"

static int write_failure; /* The errno of the first write that failed. */

void print_bytes(struct bytes bytes)
{
    if (bytes.size && fwrite(bytes.data, 1, bytes.size, stdout) != bytes.size && !write_failure)
        write_failure = errno;
}

bool print_flush(struct error *error)
{
    if ((fflush(stdout) != 0 || ferror(stdout)) && !write_failure)
        write_failure = errno ? errno : EIO;
    return !write_failure || FAIL(error, ERROR_SYSTEM, "cannot write to standard output: %s",
                                  strerror(write_failure));
}

static void print_and_close(struct buffer *line)
{
    buffer_add_byte(line, '\n');
    print_bytes(buffer_bytes(line));
    buffer_close(line);
}

__attribute__((format(printf, 2, 0))) static void add_escaped(struct buffer *out,
                                                              const char *format, va_list arguments)
{
    char *text;
    int size = vasprintf(&text, format, arguments);
    ALLOT_ASSERT(size >= 0);
    text_escape(out, text);
    free(text);
}

void print_note(const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    add_escaped(&line, format, arguments);
    va_end(arguments);
    /* On a terminal, the note must come after the results that it follows. */
    print_flush(&(struct error){0});
    fprintf(stderr, "allot: %s\n", buffer_text(&line));
    buffer_close(&line);
}

void print_line(const char *format, ...)
{
    struct buffer line = {0};
    va_list arguments;
    va_start(arguments, format);
    add_escaped(&line, format, arguments);
    va_end(arguments);
    print_and_close(&line);
}

void print_json(const struct schema *schema, const void *object)
{
    struct buffer line = {0};
    json_write_object(&line, schema, object);
    print_and_close(&line);
}

void print_json_array(const struct schema *schema, const void *items, size_t count)
{
    struct buffer line = {0};
    buffer_add_byte(&line, '[');
    for (size_t i = 0; i < count; i++) {
        if (i)
            buffer_add_byte(&line, ',');
        json_write_object(&line, schema, (const char *)items + i * schema->size);
    }
    buffer_add_byte(&line, ']');
    print_and_close(&line);
}

struct shown show_moment(int64_t at_ms, int64_t now_ms)
{
    struct shown shown = {""};
    struct tm local = {0};
    time_t seconds = (time_t)(at_ms / SECOND_MS);
    localtime_r(&seconds, &local);
    size_t size = strftime(shown.text, sizeof shown.text, "%Y-%m-%d %H:%M:%S", &local);
    bool ahead = at_ms > now_ms;
    snprintf(shown.text + size, sizeof shown.text - size, ahead ? " (in %.16s)" : " (%.16s ago)",
             show_rough_duration(ahead ? at_ms - now_ms : now_ms - at_ms).text);
    return shown;
}

void print_make_private(void)
{
    struct stat status;
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISREG(status.st_mode))
        fchmod(STDOUT_FILENO, status.st_mode & S_IRWXU);
}

void print_config(const struct schema *schema, const void *config)
{
    print_make_private();
    struct buffer text = {0};
    binding_write(&text, schema, config);
    print_bytes(buffer_bytes(&text));
    buffer_close(&text);
}

void add_shell_word(struct buffer *out, const char *word)
{
    const char *quote = *word && !strpbrk(word, " \t\n'\"\\$`;&|<>()*?[]{}#~!") ? "" : "'";
    buffer_add_text(out, quote);
    for (; *word; word++) {
        if (*word == '\'')
            buffer_add_text(out, "'\\''");
        else
            buffer_add(out, word, 1);
    }
    buffer_add_text(out, quote);
}
