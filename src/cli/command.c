#include "cli/command.h"

#include "base/text.h"
#include "base/units.h"
#include "table/grid.h"

#define MAX_WORD_LENGTH 32

void tell(const char *message)
{
    char *printable = text_printable(message);
    fprintf(stderr, "ergtrace: %s\n", printable);
    free(printable);
}

int fail(const struct error *error)
{
    tell(error->message);
    return STATUS_FAILURE;
}

int fail_usage(const struct command *command, const struct error *error)
{
    tell(error->message);
    fprintf(stderr, "See `ergtrace %s%s--help`.\n", command ? command->name : "",
            command ? " " : "");
    return STATUS_USAGE;
}

/* Levenshtein's distance. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strnlen(b, MAX_WORD_LENGTH), row[MAX_WORD_LENGTH + 1];
    for (size_t j = 0; j <= length; j++)
        row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + (a[i] != b[j - 1]);
            diagonal = row[j];
            row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
        }
    }
    return row[length];
}

int choose(const char *what, const char *word, const char *const *names, size_t stride,
           size_t count, struct error *error)
{
    char all[512] = "";
    const char *nearest = NULL;
    size_t min_edits = 3;
    for (size_t i = 0; i < count; i++) {
        const char *name = *(const char *const *)((const char *)names + i * stride);
        size_t edits = edit_distance(word, name);
        if (edits == 0)
            return (int)i;
        nearest = edits < min_edits ? name : nearest;
        min_edits = MIN(min_edits, edits);
        snprintf(all + strlen(all), sizeof all - strlen(all), "%s%s", i ? ", " : "", name);
    }
    if (nearest)
        error_set(error, "unknown %s '%s'; did you mean '%s'?", what, word, nearest);
    else
        error_set(error, "unknown %s '%s'; choose from %s", what, word, count ? all : "none");
    return -1;
}

static void print_help(const struct command *command)
{
    printf("%s\n\nUsage: ergtrace %s %s\n\nExamples:\n%s\n", command->summary, command->name,
           command->usage, command->examples);
    struct grid grid = {.alignments = "ll"};
    grid_cells(&grid, "Options:", "", NULL);
    for (const struct option_spec *option = command->options; option->name; option++) {
        if (!option->help)
            continue;
        char letter[] = {'-', option->letter, ',', '\0'};
        const char *before = option->implied ? "[=" : " ";
        grid_cell(&grid, "  %3s %s%s%s%s", option->letter ? letter : "", option->name,
                  option->value_name ? before : "", option->value_name ? option->value_name : "",
                  option->implied ? "]" : "");
        grid_cell(&grid, "%s", option->help);
    }
    grid_cells(&grid, "  -h, --help", "show this text", NULL);
    grid_print(&grid, stdout);
    if (command->details)
        printf("\n%s", command->details);
}

static bool store(const struct option_spec *option, const char *value, struct error *error)
{
    char *end;
    if (option->type == OPTION_FLAG) {
        *(bool *)option->target = true;
        return !value || error_set(error, "%s takes no value", option->name);
    }
    if (!value || !*value)
        return error_set(error, "%s needs a value: %s", option->name, option->value_name);
    switch (option->type) {
    case OPTION_TEXT:
        *(const char **)option->target = value;
        return true;
    case OPTION_LIST:
        VEC_PUSH((string_vec *)option->target, copy_string(value));
        return true;
    case OPTION_DURATION:
        return parse_duration(value, option->target, error);
    case OPTION_END:
        return parse_duration(value, option->target, error) &&
               (*(int64_t *)option->target > 0 ||
                error_set(error, "%s needs a time above 0", option->name));
    case OPTION_PERCENT:
        return parse_percent(value, option->target, error);
    default:
        *(size_t *)option->target = strtoul(value, &end, 10);
        bool takes_zero = option->type == OPTION_NUMBER;
        return (!*end && *value >= (takes_zero ? '0' : '1') && *value <= '9') ||
               error_set(error, "%s needs a whole number%s, not '%s'", option->name,
                         takes_zero ? "" : " above 0", value);
    }
}

/* Finds the option that `word` begins with, and its value if that is in the same word. */
static const struct option_spec *find_option(const struct command *command, const char *word,
                                             const char **value, struct error *error)
{
    size_t length = strcspn(word, "=");
    char *name = new_string("%.*s", (int)length, word);
    const struct option_spec *found = NULL;
    VEC(const char *) offered = {0};
    for (const struct option_spec *option = command->options; option->name && !found; option++) {
        if (word[1] == option->letter) {
            *value = word[2] ? word + 2 : NULL;
            found = option;
        } else if (text_equal(name, option->name)) {
            *value = word[length] ? word + length + 1 : NULL;
            found = option;
        } else if (option->help) {
            VEC_PUSH(&offered, option->name);
        }
    }
    if (!found)
        choose("option", name, offered.items, sizeof *offered.items, offered.count, error);
    VEC_FREE(&offered);
    free(name);
    return found;
}

/* Returns the last word that it consumed, or NULL on an error. */
static char **parse_option(const struct command *command, char **word, size_t operand_count,
                           struct error *error)
{
    const char *value = NULL;
    const struct option_spec *option = find_option(command, *word, &value, error);
    if (!option)
        return NULL;
    if (option->type == OPTION_DIVIDER) {
        *(size_t *)option->target = operand_count;
        return !value || error_set(error, "%s takes no value", option->name) ? word : NULL;
    }
    if (!value && option->type != OPTION_FLAG)
        value = option->implied ? option->implied : *++word;
    return store(option, value, error) ? word : NULL;
}

int command_run(const struct command *command, char **arguments)
{
    struct error error = {""};
    size_t count = 0; /* operands are gathered at the front */
    bool options_ended = false;
    for (char **word = arguments; *word; word++) {
        if (options_ended || (*word)[0] != '-' || !(*word)[1]) {
            arguments[count++] = *word;
            options_ended |= command->runs_program;
        } else if (text_equal(*word, "--")) {
            options_ended = true;
        } else if (text_equal(*word, "--help") || text_equal(*word, "-h")) {
            print_help(command);
            return 0;
        } else if (!(word = parse_option(command, word, count, &error))) {
            return fail_usage(command, &error);
        }
    }
    arguments[count] = NULL;
    if (count < command->min_operands)
        error_set(&error, "something is missing: ergtrace %s %s", command->name, command->usage);
    if (count > command->max_operands)
        error_set(&error, "unexpected '%s': ergtrace %s %s", arguments[command->max_operands],
                  command->name, command->usage);
    return error_is_set(&error) ? fail_usage(command, &error) : command->run(arguments);
}
