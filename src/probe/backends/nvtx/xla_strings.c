/* A thunk's title has the scope that all its operations share. So a fusion across scopes has only
 * the function, as an optimiser's update does when it takes in a gradient's last operation. One
 * with a reduction has nothing, since a reduction's helper is outside any scope. But straight after
 * the title, and before its first use, XLA registers the instruction, which names its last
 * operation:
 *
 *     Thunk:#hlo_op=fusion.2,unique_hlo_op_id=7#
 *     fusion.2 = f32[8] fusion(x), kind=kCustom, metadata={op_name="jit(f)/attention/div"} */
#include "probe/backends/nvtx/xla_strings.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "probe/thread_state.h"
#include "trace/annotations.h"

#define INSTRUCTION_KEY "hlo_op="
#define OPERATION_KEY "op_name=\""

THREAD_PART(char *, bare_title_of, NULL); /* if that is what the thread registered last */

static bool is_bare_title(const char *text)
{
    return (text_starts_with(text, ANNOTATION_XLA_OPERATION INSTRUCTION_KEY) ||
            text_starts_with(text, ANNOTATION_XLA_OPERATION "name=jit(")) &&
           strlen(text) < MAX_ANNOTATION_BYTES && !strchr(text, '/') &&
           strstr(text, INSTRUCTION_KEY);
}

static void add_scope(char *title, const char *instruction)
{
    const char *name = strstr(title, INSTRUCTION_KEY) + strlen(INSTRUCTION_KEY);
    const char *path = strstr(instruction, OPERATION_KEY);
    size_t length = strcspn(name, ",#");
    if (!path || strncmp(instruction, name, length) != 0 ||
        !text_starts_with(instruction + length, " = "))
        return;
    path += strlen(OPERATION_KEY);
    const char *primitive = memrchr(path, '/', strcspn(path, "\";"));
    char full[MAX_ANNOTATION_BYTES];
    if (primitive &&
        snprintf(full, sizeof full, ANNOTATION_XLA_OPERATION "name=%.*s," INSTRUCTION_KEY "%s",
                 (int)(primitive - path), path, name) < (int)sizeof full)
        memcpy(title, full, strlen(full) + 1);
}

char *xla_strings_register(const char *text)
{
    bool is_bare = is_bare_title(text);
    struct thread_state *thread = is_bare ? thread_state_get() : thread_state_peek();
    size_t size = strlen(text) + 1;
    char *copy = malloc(is_bare ? MAX_ANNOTATION_BYTES : size);
    if (copy)
        memcpy(copy, text, size);
    if (thread && *bare_title_of(thread))
        add_scope(*bare_title_of(thread), text);
    if (thread)
        *bare_title_of(thread) = is_bare ? copy : NULL;
    return copy;
}
