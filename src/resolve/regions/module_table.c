#include "resolve/regions/module_table.h"

#include "base/memory.h"

#define MAX_MODULES 1000000 /* a large mixture of experts has about 100,000 */

static const char *keep(struct module_table *table, const char *text)
{
    return intern_key(&table->texts, intern_string(&table->texts, text ? text : ""));
}

static char *pattern_of(const char *path)
{
    char *pattern = new_array(strlen(path) + 1, 1), *out = pattern;
    while (*path) {
        size_t length = strcspn(path, ".");
        bool is_index = length && strspn(path, "0123456789") == length;
        out = is_index ? mempcpy(out, "*", 1) : mempcpy(out, path, length);
        path += length;
        if (*path)
            *out++ = *path++;
    }
    return pattern;
}

/* Parses "MODEL\tPATH\tCLASS". */
static struct module parse(struct module_table *table, const char *mark)
{
    char *copy = copy_string(mark), *rest = copy;
    struct module module = {0};
    module.model = keep(table, strsep(&rest, "\t"));
    module.path = keep(table, strsep(&rest, "\t"));
    module.class_name = keep(table, strsep(&rest, "\t"));
    char *pattern = pattern_of(module.path);
    char *group = new_string("%s\t%s\t%s", module.model, pattern, module.class_name);
    module.pattern = keep(table, pattern);
    module.group = keep(table, group);
    free(group);
    free(pattern);
    free(copy);
    return module;
}

uint32_t module_table_add(struct module_table *table, const char *mark)
{
    uint32_t index = intern_find_string(&table->marks, mark);
    if (index != INTERN_ABSENT)
        return index + 1;
    if (!*mark || table->all.count >= MAX_MODULES)
        return NO_MODULE;
    VEC_PUSH(&table->all, parse(table, mark));
    return intern_string(&table->marks, mark) + 1;
}

void module_table_free(struct module_table *table)
{
    intern_free(&table->marks);
    intern_free(&table->texts);
    VEC_FREE(&table->all);
}
