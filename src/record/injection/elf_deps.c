/* The search follows ld.so(8) loosely: it only decides whether something is preloaded. */
#include "record/injection/elf_deps.h"

#include <gelf.h>
#include <glob.h>
#include <libgen.h>
#include <unistd.h>

#include "base/os/debug_log.h"
#include "base/text.h"
#include "record/injection/command_files.h"

#define MAX_LIBRARIES 256

/* `cache` is /etc/ld.so.cache, which holds the full path of each library. */
struct search {
    char *cache;
    size_t cache_size;
    string_vec names;
    string_vec paths; /* of the files to read */
};

static void read_cache(struct search *search)
{
    size_t size = 0;
    int fd = open_regular_file("/etc/ld.so.cache", &size);
    search->cache = new_array(size + 1, 1);
    if (fd < 0)
        return;
    search->cache_size = read(fd, search->cache, size) == (ssize_t)size ? size : 0;
    close(fd);
}

/* `origin` stands in for $ORIGIN. Returns a new string, or NULL. */
static char *find_in(const char *folders, const char *origin, const char *name)
{
    char *copy = copy_string(folders ? folders : ""), *rest = NULL, *path = NULL;
    for (char *folder = strtok_r(copy, ":", &rest); folder && !path;
         folder = strtok_r(NULL, ":", &rest)) {
        bool relative =
            text_starts_with(folder, "$ORIGIN") || text_starts_with(folder, "${ORIGIN}");
        path = new_string("%s%s/%s", relative ? origin : "",
                          folder + (relative ? strcspn(folder, "/") : 0), name);
        if (access(path, R_OK) != 0) {
            free(path);
            path = NULL;
        }
    }
    free(copy);
    return path;
}

static char *find_in_cache(const struct search *search, const char *name)
{
    char *ending = new_string("/%s", name);
    const char *found = memmem(search->cache, search->cache_size, ending, strlen(ending) + 1);
    free(ending);
    const char *before = found ? memrchr(search->cache, 0, (size_t)(found - search->cache)) : NULL;
    return before ? copy_string(before + 1) : NULL;
}

static void add_library(struct search *search, const char *name, const char *run_path,
                        const char *origin)
{
    VEC_EACH (known, &search->names)
        if (text_equal(*known, name))
            return;
    VEC_PUSH(&search->names, copy_string(name));
    char *path = find_in(getenv("LD_LIBRARY_PATH"), origin, name);
    path = path ? path : find_in(run_path, origin, name);
    path = path ? path : find_in_cache(search, name);
    DEBUG_LOG("recorder", "the command links %s: %s", name, path ? path : "not found");
    if (path)
        VEC_PUSH(&search->paths, path);
}

static void read_dynamic(struct search *search, Elf *elf, Elf_Scn *section, size_t strings,
                         const char *origin)
{
    Elf_Data *data = elf_getdata(section, NULL);
    const char *run_path = NULL;
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++)
        if (entry.d_tag == DT_RUNPATH || entry.d_tag == DT_RPATH)
            run_path = elf_strptr(elf, strings, entry.d_un.d_val);
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        const char *name =
            entry.d_tag == DT_NEEDED ? elf_strptr(elf, strings, entry.d_un.d_val) : NULL;
        if (name && search->names.count < MAX_LIBRARIES)
            add_library(search, name, run_path, origin);
    }
}

static void read_file(struct search *search, const char *path)
{
    int fd = open_regular_file(path, &(size_t){0});
    if (fd < 0)
        return;
    char *real_path = realpath(path, NULL);
    const char *origin = real_path ? dirname(real_path) : "";
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         elf_kind(elf) == ELF_K_ELF && (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNAMIC)
            read_dynamic(search, elf, section, header.sh_link, origin);
    elf_end(elf);
    free(real_path);
    close(fd);
}

string_vec elf_deps_of_command(char *const *command)
{
    struct search search = {0};
    read_cache(&search);
    elf_version(EV_CURRENT);
    search.paths = command_files(command);
    for (size_t i = 0; i < search.paths.count; i++)
        read_file(&search, search.paths.items[i]);
    string_vec_free(&search.paths);
    free(search.cache);
    return search.names;
}

bool elf_deps_include(const string_vec *libraries, const char *prefix)
{
    VEC_EACH (name, libraries)
        if (text_starts_with(*name, prefix))
            return true;
    return false;
}

bool library_is_installed(const char *prefix)
{
    struct search search = {0};
    read_cache(&search);
    bool found = memmem(search.cache, search.cache_size, prefix, strlen(prefix));
    free(search.cache);
    const char *given = getenv("LD_LIBRARY_PATH");
    char *folders = new_string("%s:/opt/rocm/lib", given ? given : ""), *rest = NULL;
    for (char *folder = strtok_r(folders, ":", &rest); folder && !found;
         folder = strtok_r(NULL, ":", &rest)) {
        char *pattern = new_string("%s/%s*", folder, prefix);
        glob_t matches;
        found = glob(pattern, 0, NULL, &matches) == 0;
        globfree(&matches);
        free(pattern);
    }
    free(folders);
    return found;
}
