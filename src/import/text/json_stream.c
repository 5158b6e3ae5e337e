#include "import/text/json_stream.h"

#include <ctype.h>
#include <inttypes.h>
#include <yajl/yajl_parse.h>

#include "base/vec.h"

struct walk {
    const struct json_handler *handler;
    struct json_path path;
    VEC(char) text;
};

static int count_value(void *context)
{
    struct json_path *path = &((struct walk *)context)->path;
    if (path->depth && path->depth <= JSON_KEPT_DEPTH)
        path->positions[path->depth - 1]++;
    return true;
}

static int on_flag(void *context, int flag)
{
    (void)flag;
    return count_value(context);
}

static int on_number(void *context, const char *text, size_t length)
{
    struct walk *walk = context;
    VEC_RESERVE(&walk->text, length + 1);
    *(char *)mempcpy(walk->text.items, text, length) = '\0';
    if (walk->path.depth <= JSON_KEPT_DEPTH)
        walk->handler->value(walk->handler->context, &walk->path, walk->text.items);
    return count_value(walk);
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    return on_number(context, (const char *)text, length);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct json_path *path = &((struct walk *)context)->path;
    if (path->depth <= JSON_KEPT_DEPTH)
        *(char *)mempcpy(path->keys[path->depth - 1], text, MIN(length, sizeof *path->keys - 1)) =
            '\0';
    return true;
}

static int open_container(void *context)
{
    struct json_path *path = &((struct walk *)context)->path;
    if (path->depth < JSON_KEPT_DEPTH) {
        path->keys[path->depth][0] = '\0';
        path->positions[path->depth] = 0;
    }
    path->depth++;
    return true;
}

static int close_array(void *context)
{
    ((struct walk *)context)->path.depth--;
    return count_value(context);
}

static int close_object(void *context)
{
    struct walk *walk = context;
    if (--walk->path.depth <= JSON_KEPT_DEPTH)
        walk->handler->object_end(walk->handler->context, &walk->path);
    return count_value(walk);
}

struct sanitiser {
    bool in_string, escaped, in_word, word_is_nonfinite;
    uint64_t lines;
};

/* Profilers print raw tabs in strings, and inf or nan for a bandwidth. Neither is JSON, so they
 * become a space and 0. */
static void sanitise(struct sanitiser *sanitiser, unsigned char *c, int next)
{
    if (sanitiser->in_string) {
        *c = *c < ' ' ? ' ' : *c;
        sanitiser->in_string = sanitiser->escaped || *c != '"';
        sanitiser->escaped = !sanitiser->escaped && *c == '\\';
        return;
    }
    bool letter = isalpha(*c), begins = letter && !sanitiser->in_word;
    if (begins)
        sanitiser->word_is_nonfinite = tolower(*c) == 'i' || (tolower(*c) == 'n' && next != 'u');
    sanitiser->in_word = letter;
    sanitiser->in_string = *c == '"';
    if (letter && sanitiser->word_is_nonfinite)
        *c = begins ? '0' : ' ';
}

static uint64_t count_lines(const unsigned char *text, size_t size)
{
    uint64_t lines = 0;
    for (size_t i = 0; i < size; i++)
        lines += text[i] == '\n';
    return lines;
}

static enum json_outcome parse_all(yajl_handle parser, struct stream *stream, struct error *error)
{
    unsigned char block[65536];
    struct sanitiser sanitiser = {.lines = 1};
    for (size_t got; (got = fread(block, 1, sizeof block, stream->file));) {
        int following = ungetc(getc(stream->file), stream->file);
        for (size_t i = 0; i < got; i++)
            sanitise(&sanitiser, &block[i], i + 1 < got ? block[i + 1] : following);
        if (yajl_parse(parser, block, got) != yajl_status_ok) {
            unsigned char *problem = yajl_get_error(parser, 0, block, got);
            error_set(error, "%s:%" PRIu64 ": %.*s; mend that line, or write the trace again",
                      stream->path,
                      sanitiser.lines + count_lines(block, yajl_get_bytes_consumed(parser)),
                      (int)strcspn((char *)problem, ".\n"), problem);
            yajl_free_error(parser, problem);
            return JSON_BROKEN;
        }
        sanitiser.lines += count_lines(block, got);
    }
    return yajl_complete_parse(parser) == yajl_status_ok ? JSON_WHOLE : JSON_CUT_OFF;
}

enum json_outcome json_stream_parse(struct stream *stream, const struct json_handler *handler,
                                    struct error *error)
{
    static const yajl_callbacks callbacks = {.yajl_null = count_value,
                                             .yajl_boolean = on_flag,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = open_container,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = close_object,
                                             .yajl_start_array = open_container,
                                             .yajl_end_array = close_array};
    struct walk walk = {.handler = handler};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &walk);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    enum json_outcome outcome = parse_all(parser, stream, error);
    yajl_free(parser);
    VEC_FREE(&walk.text);
    return outcome;
}
