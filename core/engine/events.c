/* SPDX-License-Identifier: MIT */
#include "engine/events.h"

#include "base/log.h"
#include "base/text.h"

#include <string.h>

enum { RECENT_EVENTS = 10, EVENTS_PER_MESSAGE = 500 };

typedef struct Entry {
    int64_t time;
    const char *kind, *type;
    uint32_t offset; /* of its name in the log's `texts`; the message follows that */
    bool warning;
} Entry;

struct EventLog {
    char *stream;
    GArray *entries; /* the latest, oldest first */
    GString *texts;  /* of the entries, each with its NUL */
    guint keep;
    uint64_t last, flushed;
    GString *unwritten;
};

EventLog *event_log_new(void)
{
    EventLog *log = g_new0(EventLog, 1);

    log->stream = g_uuid_string_random();
    log->entries = g_array_new(false, true, sizeof(Entry));
    log->texts = g_string_new(NULL);
    log->keep = FEWEST_EVENTS_KEPT;
    log->unwritten = g_string_new(NULL);
    return log;
}

void event_log_free(EventLog *log)
{
    if (log == NULL)
        return;
    g_array_unref(log->entries);
    g_string_free(log->texts, true);
    g_string_free(log->unwritten, true);
    g_free(log->stream);
    g_free(log);
}

static Entry *entry_at(const EventLog *log, uint64_t number)
{
    return &g_array_index(log->entries, Entry, log->entries->len - 1 - (log->last - number));
}

static uint64_t first_kept(const EventLog *log)
{
    return log->last - log->entries->len + 1;
}

/* Each line of a message names its object, so that none can pass for another event's. */
static void append_line(GString *lines, const char *kind, const char *name, bool warning,
                        const char *text)
{
    if (warning)
        g_string_append(lines, "warning: ");
    if (name[0] != '\0') {
        g_string_append(g_string_append(lines, kind), " \"");
        g_string_append(g_string_append(lines, name), "\": ");
    }
    text_append_printable(lines, text);
    g_string_append_c(lines, '\n');
}

void event_log_put(EventLog *log, const char *kind, const char *name, const char *type,
                   bool warning, const char *message)
{
    Entry entry = {g_get_real_time(), kind, type, (uint32_t)log->texts->len, warning};
    g_auto(GStrv) lines = strchr(message, '\n') != NULL ? text_lines(message) : NULL;

    g_string_append_len(log->texts, name, (gssize)strlen(name) + 1);
    g_string_append_len(log->texts, message, (gssize)strlen(message) + 1);
    g_array_append_val(log->entries, entry);
    log->last++;
    if (lines == NULL)
        append_line(log->unwritten, kind, name, warning, message);
    for (char **line = lines; line != NULL && *line != NULL; line++)
        append_line(log->unwritten, kind, name, warning, *line);
}

static json_t *entry_to_json(const EventLog *log, uint64_t number)
{
    const Entry *entry = entry_at(log, number);
    const char *name = log->texts->str + entry->offset;
    const char *message = name + strlen(name) + 1;
    g_autoptr(GDateTime) second = g_date_time_new_from_unix_utc(entry->time / G_USEC_PER_SEC);
    g_autoptr(GDateTime) time = g_date_time_add(second, entry->time % G_USEC_PER_SEC);
    g_autofree char *stamp = g_date_time_format(time, "%Y-%m-%dT%H:%M:%S.%fZ");
    json_t *event = json_object();

    put_number(event, "seq", number);
    put_text(event, "time", stamp);
    put_text(event, "level", entry->warning ? "warning" : "info");
    put_text(event, "kind", entry->kind);
    put_text(event, "name", name);
    put_text(event, "type", entry->type);
    put_text(event, "message", message);
    return event;
}

static json_t *range_to_json(const EventLog *log, uint64_t first, uint64_t last)
{
    json_t *events = json_array();

    for (uint64_t number = MAX(first, first_kept(log)); number <= last; number++)
        push_json(events, entry_to_json(log, number));
    return json_pack("{ssso}", "stream", log->stream, "events", events);
}

json_t *event_log_take_new(EventLog *log)
{
    uint64_t first = log->flushed + 1;

    log->flushed = MIN(log->last, log->flushed + EVENTS_PER_MESSAGE);
    return first <= log->last ? range_to_json(log, first, log->flushed) : NULL;
}

static void drop_oldest(EventLog *log, guint count)
{
    uint32_t bytes = g_array_index(log->entries, Entry, count).offset;

    g_array_remove_range(log->entries, 0, count);
    g_string_erase(log->texts, 0, (gssize)bytes);
    for (guint i = 0; i < log->entries->len; i++)
        g_array_index(log->entries, Entry, i).offset -= bytes;
}

void event_log_flush(EventLog *log)
{
    log_write(log->unwritten->str);
    g_string_free(log->unwritten, true);
    log->unwritten = g_string_new(NULL);

    log->flushed = log->last;
    if (log->entries->len > log->keep + log->keep / 4)
        drop_oldest(log, log->entries->len - log->keep);
}

void event_log_fit(EventLog *log, guint mounts)
{
    log->keep = MAX(log->keep, MIN(mounts * EVENTS_PER_MOUNT, MOST_EVENTS_KEPT));
}

json_t *event_log_replay(const EventLog *log, const char *stream, uint64_t since)
{
    uint64_t first = stream == NULL || strcmp(stream, log->stream) == 0 ? since + 1 : 1;
    json_t *replay = range_to_json(log, first, log->last);

    put_number(replay, "last", log->last);
    put_flag(replay, "complete", first >= first_kept(log));
    return replay;
}

static bool is_about(const EventLog *log, const Entry *entry, const EventSubject *subjects,
                     size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(entry->kind, subjects[i].kind) == 0 &&
            g_strcmp0(log->texts->str + entry->offset, subjects[i].name) == 0)
            return true;
    }
    return false;
}

json_t *event_log_recent(const EventLog *log, const EventSubject *subjects, size_t subject_count)
{
    uint64_t found[RECENT_EVENTS];
    size_t count = 0;
    json_t *events = json_array();

    for (uint64_t number = log->last; number >= first_kept(log) && count < RECENT_EVENTS;
         number--) {
        if (is_about(log, entry_at(log, number), subjects, subject_count))
            found[count++] = number;
    }
    while (count > 0)
        push_json(events, entry_to_json(log, found[--count]));
    return events;
}
