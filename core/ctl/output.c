/* SPDX-License-Identifier: MIT */
#include "ctl/output.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80 };

static const char *const tone_codes[] = {
    [TONE_HEADING] = "1",
    [TONE_GOOD] = "32",
    [TONE_UNSURE] = "33",
    [TONE_BAD] = "31",
};

static int write_error;
static bool progress_shown;

static void note_write(int result)
{
    if (result < 0 && write_error == 0)
        write_error = errno != 0 ? errno : EIO;
}

static bool is_capable_terminal(int fd)
{
    return isatty(fd) == 1 && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

static bool uses_colour(void)
{
    static bool known;
    static bool colour;

    if (!known) {
        const char *refusal = g_getenv("NO_COLOR");

        colour = (refusal == NULL || refusal[0] == '\0') && is_capable_terminal(STDOUT_FILENO);
        known = true;
    }
    return colour;
}

void output_print(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    note_write(vprintf(format, arguments));
    va_end(arguments);
}

void append_toned(GString *line, Tone tone, const char *safe)
{
    if (tone != TONE_PLAIN && uses_colour())
        g_string_append_printf(line, "\033[%sm%s\033[0m", tone_codes[tone], safe);
    else
        g_string_append(line, safe);
}

void output_text(Tone tone, const char *text)
{
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *safe = text_printable(text != NULL ? text : "");

    append_toned(line, tone, safe);
    output_print("%s", line->str);
}

void output_line(const char *format, ...)
{
    g_autofree char *line = FORMAT_ARGUMENTS(format);

    output_text(TONE_PLAIN, line);
    output_print("\n");
}

void output_lines(const char *text, int indent)
{
    g_auto(GStrv) lines = text_lines(text != NULL ? text : "");

    for (char **line = lines; *line != NULL; line++)
        output_line("%*s%s", line == lines ? 0 : indent, "", *line);
}

void output_heading(const char *title)
{
    output_print("\n");
    output_text(TONE_HEADING, title);
    output_print(":\n");
}

void output_json(const json_t *value, bool one_line)
{
    size_t layout = one_line ? JSON_COMPACT : JSON_INDENT(2);
    g_autofree char *text = json_dumps(value, layout | JSON_ENCODE_ANY);

    if (text == NULL)
        g_error("out of memory");
    output_print("%s\n", text);
}

bool output_flush(void)
{
    note_write(fflush(stdout));
    return write_error == 0;
}

ExitStatus output_finish(ExitStatus status)
{
    if (output_flush())
        return status;
    output_message("berthctl: cannot write to standard output: ", g_strerror(write_error));
    return status == EXIT_DONE ? EXIT_FAILED : status;
}

/* There is nowhere to report that standard error cannot be written. */
static void write_stderr(const char *before, const char *text, const char *after)
{
    (void)fprintf(stderr, "%s%s%s", before, text, after);
}

void output_message(const char *prefix, const char *text)
{
    g_auto(GStrv) lines = text_lines(text != NULL ? text : "");

    /* Keeps the two streams in order where they go to one place. */
    note_write(fflush(stdout));
    for (char **line = lines; *line != NULL; line++) {
        g_autofree char *safe = text_printable(*line);

        write_stderr(line == lines ? prefix : "    ", safe, "\n");
    }
}

void output_prompt(const char *text)
{
    g_autofree char *safe = text_printable(text);

    write_stderr("", safe, " ");
}

bool output_shows_progress(void)
{
    return is_capable_terminal(STDERR_FILENO);
}

static size_t letter_width(const char *text)
{
    if (g_ascii_isprint(*text))
        return 1;

    gunichar letter = g_utf8_get_char(text);

    if (g_unichar_iszerowidth(letter))
        return 0;
    return g_unichar_iswide(letter) ? 2 : 1;
}

size_t display_width(const char *text)
{
    size_t width = 0;

    for (; *text != '\0'; text = g_utf8_next_char(text))
        width += letter_width(text);
    return width;
}

static size_t columns_of(int fd)
{
    struct winsize size = {0};

    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : USUAL_COLUMNS;
}

size_t output_columns(void)
{
    return columns_of(STDOUT_FILENO);
}

static void cut_to_terminal(char *text)
{
    size_t columns = columns_of(STDERR_FILENO);

    for (size_t width = 0; *text != '\0'; text += g_utf8_skip[(guchar)*text]) {
        width += letter_width(text);
        if (width >= columns)
            break;
    }
    *text = '\0';
}

void output_progress(const char *text)
{
    if (text == NULL && !progress_shown)
        return;
    g_autofree char *safe = text_printable(text != NULL ? text : "");

    cut_to_terminal(safe);
    write_stderr("\r", safe, "\033[K");
    progress_shown = text != NULL;
}
