#include "record/injection/environment.h"

#include "base/os/install_paths.h"
#include "base/text.h"
#include "trace/ipc/messages.h"

static struct setting *find_setting(const struct injection *injection, const char *name)
{
    VEC_EACH (setting, &injection->settings)
        if (text_equal(setting->name, name))
            return setting;
    return NULL;
}

void injection_set(struct injection *injection, const char *name, const char *value)
{
    struct setting *setting = find_setting(injection, name);
    if (!setting) {
        VEC_PUSH(&injection->settings, (struct setting){name});
        setting = VEC_LAST(&injection->settings);
    }
    free(setting->value);
    setting->value = value ? copy_string(value) : NULL;
}

void injection_extend(struct injection *injection, const char *name, const char *item,
                      bool in_front)
{
    const struct setting *setting = find_setting(injection, name);
    const char *others = setting ? setting->value : getenv(name);
    char *all = others && *others
                    ? new_string("%s:%s", in_front ? item : others, in_front ? others : item)
                    : copy_string(item);
    injection_set(injection, name, all);
    free(all);
}

bool injection_preload(struct injection *injection, const char *feature, const char *file_name)
{
    char *relative = new_string("lib/ergtrace/%s", file_name), *path = install_find(relative);
    bool usable = path && !strpbrk(path, " :");
    if (usable) {
        injection_extend(injection, "LD_PRELOAD", path, false);
        /* Or a program built with AddressSanitizer refuses to start behind a preload. */
        injection_extend(injection, "ASAN_OPTIONS", "verify_asan_link_order=0", false);
    } else {
        VEC_PUSH(&injection->notes,
                 new_string("%s did nothing: %s is missing, or its path has a space or a colon, "
                            "which LD_PRELOAD cannot hold; install ergtrace elsewhere",
                            feature, file_name));
    }
    free(relative);
    free(path);
    return usable;
}

void injection_free(struct injection *injection)
{
    VEC_EACH (setting, &injection->settings)
        free(setting->value);
    VEC_FREE(&injection->settings);
    string_vec_free(&injection->notes);
    string_vec_free(&injection->linked);
    free(injection->probe);
}

const char *variable_other_tool(const char *name)
{
    const char *tool = getenv(name);
    return tool && *tool && !text_ends_with(tool, PROBE_FILE_NAME) ? tool : NULL;
}
