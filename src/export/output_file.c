#include "export/output_file.h"

#include <errno.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"

static const char *volatile temp_paths[8]; /* those open now */

static void remove_temps_and_exit(int number)
{
    for (size_t i = 0; i < COUNT_OF(temp_paths); i++)
        if (temp_paths[i])
            unlink(temp_paths[i]);
    raise(number);
}

static void replace_temp(const char *from, const char *to)
{
    for (size_t i = 0; i < COUNT_OF(temp_paths); i++)
        if (temp_paths[i] == from) {
            temp_paths[i] = to;
            return;
        }
}

static void remove_if_interrupted(const char *temp_path)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM};
    replace_temp(NULL, temp_path);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction before,
            action = {.sa_handler = remove_temps_and_exit, .sa_flags = SA_RESETHAND};
        if (sigaction(signals[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(signals[i], &action, NULL);
    }
}

static bool cannot_write(const struct output *output, struct error *error)
{
    return error_set(error, "cannot write %s: %s; choose another place with -o", output->path,
                     strerror(errno));
}

/* Creates the temporary file beside the destination's real path, and with its permissions. */
static void open_temp(struct output *output, const struct stat *earlier)
{
    char *real_path = earlier ? realpath(output->path, NULL) : NULL;
    if (real_path) {
        free(output->path);
        output->path = real_path;
    }
    if (earlier && access(output->path, W_OK) != 0)
        return;
    output->temp_path = new_string("%s.%d.part", output->path, getpid());
    remove_if_interrupted(output->temp_path);
    output->file = fopen(output->temp_path, "wxe");
    if (output->file && earlier)
        fchmod(fileno(output->file), earlier->st_mode & ACCESSPERMS);
}

bool output_open(struct output *output, const char *destination, struct error *error)
{
    if (text_equal(destination, "-") || text_equal(destination, "/dev/stdout")) {
        *output = (struct output){stdout, copy_string("the output"), NULL};
        return true;
    }
    *output = (struct output){.path = copy_string(destination)};
    struct stat earlier;
    bool exists = stat(destination, &earlier) == 0;
    if (exists && !S_ISREG(earlier.st_mode))
        output->file = fopen(destination, "we");
    else
        open_temp(output, exists ? &earlier : NULL);
    if (output->file)
        return true;
    cannot_write(output, error);
    return output_close(output, error);
}

bool output_open_binary(struct output *output, const char *destination, struct error *error)
{
    if (!output_open(output, destination, error))
        return false;
    if (!isatty(fileno(output->file)))
        return true;
    error_set(error, "this format is not text; give -o a file, or pipe the output");
    return output_close(output, error);
}

bool output_flush(struct output *output, struct error *error)
{
    if (output->file && (fflush(output->file) != 0 || ferror(output->file)))
        cannot_write(output, error);
    return !error_is_set(error);
}

bool output_close(struct output *output, struct error *error)
{
    output_flush(output, error);
    if (output->file && output->file != stdout && fclose(output->file) != 0)
        cannot_write(output, error);
    if (output->file && output->temp_path) {
        if (!error_is_set(error) && rename(output->temp_path, output->path) != 0)
            cannot_write(output, error);
        if (error_is_set(error))
            unlink(output->temp_path);
    }
    replace_temp(output->temp_path, NULL);
    free(output->path);
    free(output->temp_path);
    output->file = NULL;
    output->path = output->temp_path = NULL;
    return !error_is_set(error);
}

bool output_open_in(struct output *output, const char *folder, const char *name,
                    struct error *error)
{
    char *path = new_string("%s/%s", folder, name);
    bool opened = output_open(output, path, error);
    free(path);
    return opened;
}
