#include "base/log_line.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "base/system.h"
#include "base/text.h"

/* A key has 64 digits, and one that was mistyped or cut short is nearly as good. */
enum { SECRET_DIGITS_MIN = 40 };

const char *const log_format_labels[] = {"text", "json", NULL};

static const struct {
    const char *label;
    int priority;
} levels[] = {
    [LEVEL_INFO] = {"info", LOG_INFO},
    [LEVEL_WARNING] = {"warning", LOG_WARNING},
    [LEVEL_ERROR] = {"error", LOG_ERR},
    [LEVEL_FATAL] = {"fatal", LOG_CRIT},
};

static struct {
    bool is_daemon, json, to_journal;
    char source[128];
} settings;

/* The variable is inherited, so it counts only if it describes our own standard error. */
static bool is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char own[48];
    if (!stream || fstat(STDERR_FILENO, &status) != 0)
        return false;
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, own) == 0;
}

void log_configure(const char *format, const char *source)
{
    settings.is_daemon = true;
    settings.json = label_find(log_format_labels, format) == LOG_JSON;
    settings.to_journal = is_journal();
    snprintf(settings.source, sizeof settings.source, "%s", source);
}

static void add_without_secrets(struct buffer *out, const char *text)
{
    while (*text) {
        size_t digits = strspn(text, "0123456789abcdefABCDEF"), size = digits ? digits : 1;
        if (digits >= SECRET_DIGITS_MIN)
            buffer_add_text(out, "[hidden]");
        else
            buffer_add(out, text, size);
        text += size;
    }
}

static void add_time(struct buffer *line, int64_t now_ms)
{
    char date[32];
    time_t seconds = (time_t)(now_ms / 1000);
    struct tm parts;
    strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    buffer_printf(line, "%s.%03dZ", date, (int)(now_ms % 1000));
}

static void add_json(struct buffer *line, enum log_level level, const char *message)
{
    int64_t now_ms = wall_ms();
    buffer_add_text(line, "{\"time\":\"");
    add_time(line, now_ms);
    buffer_printf(line, "\",\"time_ms\":%" PRId64 ",\"level\":\"%s\"", now_ms, levels[level].label);
    json_write_key(line, "source");
    json_write_text(line, settings.source);
    json_write_key(line, "message");
    json_write_text(line, message);
    buffer_add_byte(line, '}');
}

/* Adds one whole line. Anything in the message that could be a key is left out. */
static void render(struct buffer *line, enum log_level level, const char *message)
{
    struct buffer safe = {0};
    add_without_secrets(&safe, message);
    /* The journal takes this for the line's priority, and adds the time itself. */
    if (settings.to_journal)
        buffer_printf(line, "<%d>", levels[level].priority);
    if (settings.json) {
        add_json(line, level, buffer_text(&safe));
    } else {
        if (!settings.to_journal) {
            add_time(line, wall_ms());
            buffer_add_byte(line, ' ');
        }
        buffer_printf(line, "%s ", levels[level].label);
        text_escape(line, buffer_text(&safe));
    }
    buffer_add_byte(line, '\n');
    buffer_close(&safe);
}

void log_write(enum log_level level, const char *message)
{
    struct buffer line = {0};
    render(&line, level, message);
    (void)write_all(STDERR_FILENO, buffer_bytes(&line));
    buffer_close(&line);
}

void log_crash(const char *message)
{
    /* Writing a line takes memory, and so may come back here. */
    static _Thread_local bool crashing;
    if (settings.is_daemon && !crashing) {
        crashing = true;
        log_write(LEVEL_FATAL, message);
    } else {
        fprintf(stderr, "allot: %s\n", message);
    }
}
