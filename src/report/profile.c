#include "report/profile.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

#define NOTES_OF_A_KIND 8 /* a large job can have one for each host */

static const char *keep_text(struct profile *profile, const char *format, va_list arguments)
{
    char *text = NULL;
    if (vasprintf(&text, format, arguments) < 0)
        return "";
    const char *kept = intern_key(&profile->strings, intern_string(&profile->strings, text));
    free(text);
    return kept;
}

const char *profile_text(struct profile *profile, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = keep_text(profile, format, arguments);
    va_end(arguments);
    return text;
}

static struct note_kind *kind_of_note(struct profile *profile, const char *format)
{
    VEC_EACH (kind, &profile->note_kinds)
        if (text_equal(kind->format, format))
            return kind;
    VEC_PUSH(&profile->note_kinds, (struct note_kind){format});
    return VEC_LAST(&profile->note_kinds);
}

void profile_note(struct profile *profile, const char *format, ...)
{
    size_t known = intern_count(&profile->strings);
    va_list arguments;
    va_start(arguments, format);
    const char *text = keep_text(profile, format, arguments);
    va_end(arguments);
    if (intern_count(&profile->strings) == known)
        return;
    /* Those that are passed on whole are of many kinds. */
    size_t most = text_equal(format, "%s") ? 4 * NOTES_OF_A_KIND : NOTES_OF_A_KIND;
    struct note_kind *kind = kind_of_note(profile, format);
    if (++kind->count > most) {
        profile->notes.items[kind->last_row].text = profile_text(
            profile, "%s (and %zu more such notes)", kind->last_text, kind->count - most);
        return;
    }
    kind->last_row = profile->notes.count;
    kind->last_text = text;
    VEC_PUSH(&profile->notes, (struct note_row){text});
}

void profile_free(struct profile *profile)
{
    VEC_FREE(&profile->kernels);
    VEC_FREE(&profile->groups);
    VEC_FREE(&profile->sensors);
    VEC_FREE(&profile->processes);
    VEC_FREE(&profile->hosts);
    VEC_FREE(&profile->note_kinds);
    VEC_FREE(&profile->regions);
    VEC_FREE(&profile->callpaths);
    VEC_FREE(&profile->work);
    VEC_FREE(&profile->lines);
    VEC_FREE(&profile->instances);
    VEC_FREE(&profile->notes);
    intern_free(&profile->strings);
    json_decref(profile->cached);
    free(profile);
}

bool kind_is_work(const char *kind)
{
    static const char *const others[] = {"dither", "idle", "untraced", "host", "node"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (text_equal(kind, others[i]))
            return false;
    return true;
}
