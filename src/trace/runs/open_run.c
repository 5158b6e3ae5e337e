/* recording_open(): opens exactly one run, and each of its files once. */
#include <sys/stat.h>

#include "base/text.h"
#include "trace/folder.h"
#include "trace/pieces/piece_name.h"
#include "trace/running/covered.h"
#include "trace/runs/copies.h"
#include "trace/runs/run_groups.h"

#define COMMAND_WIDTH 40
#define ROOM_FOR_THE_REST 32 /* in an error, to count the runs that do not fit */

/* `piece` is the number of the only pieces to open, or 0. */
static struct recording *open_all(const char *folder, uint32_t piece, struct error *error)
{
    string_vec names = piece ? folder_list_pieces(folder, piece) : (string_vec){0};
    if (!piece && !folder_list(folder, &names, error))
        return NULL;
    struct file_part *parts = new_array(names.count, sizeof *parts);
    for (size_t i = 0; i < names.count; i++)
        parts[i] = (struct file_part){names.items[i], .alone = piece};
    struct recording *recording = recording_open_files(folder, parts, names.count, error);
    free(parts);
    string_vec_free(&names);
    return recording;
}

static void refuse(const struct recording *all, const struct run_groups *runs, struct error *error)
{
    size_t count = runs->first_files.count, listed = 0;
    char *text = new_string("%s holds %zu runs, which cannot be added up; to read one, give one of "
                            "its files in place of the folder:",
                            all->folder, count);
    for (bool fits = true; fits && listed < count; listed += fits) {
        const struct trace_file *file = &all->files.items[runs->first_files.items[listed]];
        char *command = text_printable(file->recorder.command);
        text_truncate(command, COMMAND_WIDTH, COMMAND_WIDTH / 2);
        char *entry = new_string("%s %s (%s)", listed ? "," : "", file->path,
                                 *command ? command : "unknown command");
        fits = strlen(text) + strlen(entry) + ROOM_FOR_THE_REST < sizeof error->message;
        string_append(&text, "%s", fits ? entry : "");
        free(entry);
        free(command);
    }
    if (listed < count)
        string_append(&text, " and %zu more", count - listed);
    error_set(error, "%s", text);
    free(text);
}

/* Files are read in the order of their ranks. A renamed copy takes the place of its original. */
static uint32_t *places_of(const struct recording *all, const uint32_t *chosen)
{
    uint32_t *places = new_array(all->files.count, sizeof *places);
    for (uint32_t i = 0; i < all->files.count; i++)
        places[i] = i;
    for (uint32_t i = 0; i < all->files.count; i++)
        if (folder_run_length(trace_file_name(&all->files.items[i])) &&
            !folder_run_length(trace_file_name(&all->files.items[chosen[i]])))
            places[chosen[i]] = i;
    return places;
}

/* Returns `all` itself if that is just the run. */
static struct recording *open_one(struct recording *all, const uint32_t *chosen,
                                  const struct run_groups *runs, uint32_t run, bool alone,
                                  struct error *error)
{
    const struct trace_file *files = all->files.items;
    VEC(struct file_part) parts = {0};
    uint32_t *places = places_of(all, chosen);
    for (uint32_t i = 0; i < all->files.count; i++)
        if (runs->run_of_file[i] == run && places[chosen[i]] == i)
            VEC_PUSH(&parts,
                     (struct file_part){trace_file_name(&files[chosen[i]]), .alone = alone});
    free(places);
    struct recording *one =
        parts.count == all->files.count
            ? all
            : recording_open_files(all->folder, parts.items, parts.count, error);
    for (uint32_t i = 0; one && i < all->files.count; i++)
        if (runs->run_of_file[i] == run && chosen[i] != i)
            VEC_PUSH(&one->copies,
                     (struct file_copy){copy_string(trace_file_name(&files[i])),
                                        copy_string(trace_file_name(&files[chosen[i]]))});
    VEC_FREE(&parts);
    return one;
}

/* `file_name` may be NULL. */
static struct recording *open_run_of(const char *folder, const char *file_name, struct error *error)
{
    uint32_t piece = file_name ? piece_number(file_name) : 0;
    struct recording *all = open_all(folder, piece, error), *one = NULL;
    if (!all)
        return NULL;
    uint32_t *chosen = copies_choose(all), run = 0;
    struct run_groups runs = run_groups_make(all, chosen);
    for (size_t i = 0; file_name && i < all->files.count; i++)
        if (text_equal(trace_file_name(&all->files.items[i]), file_name))
            run = runs.run_of_file[i];
    if (runs.first_files.count > 1 && !file_name)
        refuse(all, &runs, error);
    else
        one = open_one(all, chosen, &runs, run, piece, error);
    if (one && file_name)
        one->named_file = copy_string(file_name);
    for (size_t i = 0; one && i < one->hosts.count; i++)
        host_end_at_covered(one, &one->hosts.items[i]);
    if (one)
        hosts_find_early_ends(one);
    if (one != all)
        recording_close(all);
    run_groups_free(&runs);
    free(chosen);
    return one;
}

struct recording *recording_open(const char *path, struct error *error)
{
    struct stat status;
    if (!text_ends_with(path, FILE_SUFFIX) || stat(path, &status) != 0 || S_ISDIR(status.st_mode))
        return open_run_of(path, NULL, error);
    const char *slash = strrchr(path, '/');
    char *folder = slash ? new_string("%.*s", (int)MAX(slash - path, 1), path) : copy_string(".");
    struct recording *recording = open_run_of(folder, slash ? slash + 1 : path, error);
    free(folder);
    return recording;
}
