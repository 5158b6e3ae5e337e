#include "sensor/common/cpu_domain.h"

#include "sensor/common/sysfs.h"

static void name_domain(char id[32], const char *scope, int socket, int die)
{
    char suffix[32] = "";
    if (die != UNDIVIDED)
        SET_TEXT(suffix, "%d_die%d", socket, die);
    else if (socket != UNDIVIDED)
        SET_TEXT(suffix, "%d", socket);
    if (text_equal(scope, SCOPE_PACKAGE))
        set_text(id, 32, "cpu%s", suffix);
    else if (text_equal(scope, SCOPE_CORE) || text_equal(scope, SCOPE_UNCORE))
        set_text(id, 32, "cpu%s_%s", suffix, scope);
    else if (text_equal(scope, SCOPE_PLATFORM))
        set_text(id, 32, "psys");
    else
        set_text(id, 32, "%s%s", scope, suffix);
}

struct sensor_info cpu_domain(const char *scope, int socket, int die)
{
    struct sensor_info info = {0};
    SET_TEXT(info.scope, "%s", scope);
    name_domain(info.label, scope, socket, die);
    SET_TEXT(info.id, "%s", info.label);
    if (die > 0)
        name_domain(info.may_mirror, scope, socket, 0);
    if (text_equal(scope, SCOPE_CORE) || text_equal(scope, SCOPE_UNCORE))
        name_domain(info.parent, SCOPE_PACKAGE, socket, die);
    else if (sensor_is_of_cpu(&info))
        name_domain(info.parent, SCOPE_MODULE, socket, UNDIVIDED); /* which may have no sensor */
    if (text_equal(scope, SCOPE_PACKAGE))
        SET_TEXT(info.model, "%s", cpu_model().text);
    return info;
}
