#include "record/injection/command_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_WORDS 64

int open_regular_file(const char *path, size_t *size)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    *size = (size_t)status.st_size;
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool add_file(string_vec *files, const char *path)
{
    struct stat status;
    bool readable = stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, R_OK) == 0;
    if (readable)
        VEC_PUSH(files, copy_string(path));
    return readable;
}

static void add_from_path(string_vec *files, const char *name)
{
    const char *search = getenv("PATH");
    char *folders = copy_string(search ? search : ""), *rest = NULL;
    bool found = false;
    for (char *folder = strtok_r(folders, ":", &rest); folder && !found;
         folder = strtok_r(NULL, ":", &rest)) {
        char *path = new_string("%s/%s", folder, name);
        found = add_file(files, path);
        free(path);
    }
    free(folders);
}

string_vec command_files(char *const *command)
{
    static const char separators[] = " ;&|\n";
    string_vec files = {0};
    for (size_t tried = 0; *command && tried < MAX_WORDS; command++) {
        char *words = copy_string(*command), *rest = NULL;
        if (strpbrk(words, separators))
            add_file(&files, words); /* a path with spaces */
        for (char *word = strtok_r(words, separators, &rest); word && tried++ < MAX_WORDS;
             word = strtok_r(NULL, separators, &rest)) {
            add_file(&files, word);
            if (!strchr(word, '/'))
                add_from_path(&files, word);
        }
        free(words);
    }
    return files;
}
