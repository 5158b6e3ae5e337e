#include "resolve/frameworks/xla_titles.h"

#include <ctype.h>

#include "base/text.h"
#include "trace/annotations.h"
#include "trace/marks.h"

enum xla_range_kind xla_title_kind(const char *title)
{
    if (text_starts_with(title, ANNOTATION_XLA_OPERATION))
        return XLA_THUNK;
    if (!text_starts_with(title, "Xla"))
        return XLA_NONE;
    if (text_starts_with(title, XLA_MODULE_PREFIX))
        return XLA_MODULE;
    const char *rest = title;
    while (isalnum((unsigned char)*rest))
        rest++;
    return text_starts_with(rest, ":#") || text_starts_with(title, "XlaAutotuner") ? XLA_COMPILER
                                                                                   : XLA_NONE;
}

/* The title's first field, which holds the user's names, and so may hold commas. NULL if it has
 * another key. Of a truncated title, only whole scopes are kept. */
static char *scopes_field(const char *title, const char *key, const char *next_key)
{
    const char *value = strchr(title, '#') + 1;
    if (!text_starts_with(value, key))
        return NULL;
    value += strlen(key);
    const char *end = strstr(value, next_key);
    end = end ? end : strrchr(value, '/');
    return new_string("%.*s", end ? (int)(end - value) : 0, value);
}

static char *word_field(const char *title, const char *key)
{
    const char *value = strstr(title, key);
    value = value ? value + strlen(key) : "";
    return new_string("%.*s", (int)strcspn(value, ",#"), value);
}

char *xla_function_name(const char *module)
{
    char *name = word_field(module, "hlo_module=");
    if (!text_starts_with(name, "jit_"))
        return name;
    char *call = new_string("jit(%s)", name + strlen("jit_"));
    free(name);
    return call;
}

char *xla_instruction_name(const char *thunk)
{
    return word_field(thunk, "hlo_op=");
}

/* A transformation's parentheses, as in "jvp(a/b)", may hold slashes. */
static void split_scopes(const char *path, string_vec *scopes)
{
    while (*path) {
        int length = 0;
        for (int depth = 0; path[length] && (depth > 0 || path[length] != '/'); length++)
            depth += (path[length] == '(') - (path[length] == ')');
        if (length)
            VEC_PUSH(scopes, new_string("%.*s", length, path));
        path += length + (path[length] == '/');
    }
}

static void drop_outermost(string_vec *scopes)
{
    free(scopes->items[0]);
    VEC_DROP_FRONT(scopes, 1);
}

string_vec xla_scopes(const char *module, const char *thunk)
{
    string_vec scopes = {0};
    char *name = scopes_field(thunk, "name=", ",hlo_op=");
    if (!name)
        return scopes;
    /* What all operations have in common is in the module's title, and seldom in theirs. */
    char *prefix = module ? scopes_field(module, "prefix=", ",hlo_module=") : NULL;
    if (prefix && strncmp(name, prefix, strcspn(prefix, "/")) != 0)
        split_scopes(prefix, &scopes);
    split_scopes(name, &scopes);
    free(prefix);
    free(name);
    /* The function is a region already. In older JAX, each has a "jit(main)" inside it. */
    if (module && scopes.count && text_starts_with(scopes.items[0], "jit("))
        drop_outermost(&scopes);
    if (scopes.count && text_equal(scopes.items[0], "jit(main)"))
        drop_outermost(&scopes);
    return scopes;
}
