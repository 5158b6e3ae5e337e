#include "record/job/launcher.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "record/procfs.h"
#include "trace/ipc/launcher_env.h"

#define MPI_FLAGS                                                                                  \
    "--oversubscribe -oversubscribe --allow-run-as-root --tag-output --report-bindings "           \
    "--use-hwthread-cpus --display-map --pernode -l -prepend-rank -genvall -v -verbose -q"

/* Lists are words with spaces between. */
static const struct launcher_syntax {
    const char *names;
    const char *verbs;   /* of which one must follow, or NULL */
    const char *flags;   /* any other option is taken to have a value */
    bool may_stay_local; /* and then its ranks are the recorder's descendants */
} syntaxes[] = {
    {"srun", NULL,
     "-l --label -u --unbuffered --exclusive --exact --overlap -O --overcommit --pty -v --verbose "
     "-Q --quiet -K --kill-on-bad-exit -k --no-kill -s --oversubscribe -E --preserve-env "
     "--contiguous"},
    {"jsrun", NULL, "-h"},
    {"aprun", NULL, "-b -B -q -T -ss"},
    {"flux", "run submit", "-l --label-io -x --exclusive -u --unbuffered -v --verbose --wait"},
    {"mpirun mpiexec orterun prterun", NULL, MPI_FLAGS, true},
};

static bool is_listed(const char *list, const char *word, size_t length)
{
    for (const char *at = list; *at; at += strspn(at, " ")) {
        size_t listed = strcspn(at, " ");
        if (listed == length && strncmp(at, word, length) == 0)
            return true;
        at += listed;
    }
    return false;
}

static const struct launcher_syntax *syntax_of(char *const *command)
{
    const char *name = basename(*command);
    for (const struct launcher_syntax *row = syntaxes; row < syntaxes + COUNT_OF(syntaxes); row++)
        if (is_listed(row->names, name, strcspn(name, ".")) && /* as in mpirun.openmpi */
            !text_ends_with(name, ".sh") && !text_ends_with(name, ".py") &&
            (!row->verbs || (command[1] && is_listed(row->verbs, command[1], strlen(command[1])))))
            return row;
    return NULL;
}

static bool may_use_other_hosts(char *const *command)
{
    for (char *const *word = command; *word; word++)
        if (is_listed("-H -host --host -hosts --hosts -hostfile --hostfile -machinefile "
                      "--machinefile -f -rf --rankfile",
                      *word, strcspn(*word, "=")))
            return true;
    return launcher_number("SLURM_JOB_NUM_NODES") > 1 || getenv("PBS_NODEFILE") ||
           getenv("LSB_DJOB_HOSTFILE") || getenv("PE_HOSTFILE");
}

bool launcher_needs_wrapping(char *const *command)
{
    const struct launcher_syntax *syntax = syntax_of(command);
    return syntax && (!syntax->may_stay_local || may_use_other_hosts(command));
}

static bool is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool is_program(const char *word)
{
    bool found = is_executable(word); /* launchers look in the working folder too */
    for (const char *at = launcher_text("PATH"); *at && !found && !strchr(word, '/');) {
        size_t length = strcspn(at, ":");
        char *path = new_string("%.*s/%s", (int)length, at, word);
        found = is_executable(path);
        free(path);
        at += length + (at[length] == ':');
    }
    return found;
}

static size_t value_count(const struct launcher_syntax *syntax, const char *option)
{
    bool has_its_value = strchr(option, '=') || (option[1] != '-' && strpbrk(option, "0123456789"));
    if (has_its_value || text_equal(option, "--") ||
        is_listed(syntax->flags, option, strlen(option)))
        return 0;
    return 1 + is_listed("--mca -mca --gmca --prtemca -genv -env", option, strlen(option));
}

/* The index of the program, or 0. */
static size_t find_program(char *const *command)
{
    const struct launcher_syntax *syntax = syntax_of(command);
    for (char *const *word = command; *word; word++)
        if (text_equal(*word, ":") || text_equal(*word, "--multi-prog"))
            return 0;
    size_t values = 0;
    for (size_t i = syntax->verbs ? 2 : 1; command[i]; i++) {
        if (command[i][0] == '-')
            values = value_count(syntax, command[i]);
        else if (values)
            values--;
        else if (is_program(command[i]))
            return i;
        else if (!strchr(command[i], '='))
            return 0;
    }
    return 0;
}

/* This process's own command, up to the operands, for a rank to run in any folder. */
static bool add_recorder(string_vec *words, size_t operand_count, const char *folder)
{
    string_vec own = process_arguments(getpid());
    char *binary = realpath("/proc/self/exe", NULL), *here = getcwd(NULL, 0);
    bool known = binary && here && own.count > operand_count;
    if (known) {
        VEC_PUSH(words, copy_string(binary));
        for (size_t i = 1; i < own.count - operand_count; i++) {
            if (text_equal(own.items[i], "-o") || text_equal(own.items[i], "--output"))
                i++;
            else if (!text_equal(own.items[i], "--"))
                VEC_PUSH(words, copy_string(own.items[i]));
        }
        VEC_PUSH(words, copy_string("-o"));
        VEC_PUSH(words, *folder == '/' ? copy_string(folder) : new_string("%s/%s", here, folder));
        VEC_PUSH(words, copy_string("--"));
    }
    string_vec_free(&own);
    free(binary);
    free(here);
    return known;
}

bool launcher_wrap_ranks(char *const *command, const char *folder, string_vec *words,
                         struct error *error)
{
    size_t program = find_program(command), count = 0;
    while (command[count])
        count++;
    bool wrapped = program > 0;
    for (size_t i = 0; wrapped && i < count; i++) {
        wrapped = i != program || add_recorder(words, count, folder);
        VEC_PUSH(words, copy_string(command[i]));
    }
    const char *verb = syntax_of(command)->verbs ? command[1] : NULL;
    return wrapped ||
           error_set(error,
                     "%s starts its ranks where they cannot be followed, so each needs its own "
                     "recorder: run `%s%s%s [ITS OPTIONS] ergtrace record -o %s -- PROGRAM`",
                     *command, *command, verb ? " " : "", verb ? verb : "", folder);
}

char *shell_quote_words(const string_vec *words)
{
    char *line = copy_string("");
    VEC_EACH (word, words) {
        const char *quote = !**word || strpbrk(*word, " \"()&;|<>$*?") ? "'" : "";
        string_append(&line, "%s%s%s%s", *line ? " " : "", quote, *word, quote);
    }
    return line;
}
