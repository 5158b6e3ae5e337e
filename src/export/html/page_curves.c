/* Decimates the curves for the page. A curve over its share of the budget keeps the minimum and
 * maximum of each time bin, so that no spike is lost. Each point carries the exact integral up to
 * it, so energy and mean power are preserved too. */
#include <math.h>

#include "base/clock.h"
#include "export/html/page_data.h"
#include "report/views/sensor.h"

#define MAX_POINTS 600000 /* in all curves together */
#define MIN_POINTS 256    /* in a curve, however many there are */

struct point {
    int64_t t_ns;
    double value, area;
};

struct polyline {
    VEC(struct point) points;
    int64_t bin_ns; /* 0 while it has every point */
    bool holds;
};

struct polylines {
    struct polyline *all; /* by sensor, then kind */
    size_t count;
    size_t max_points; /* in each */
};

/* The first and last points are always kept, since they define the curve's time span. */
static void keep_extremes(struct polyline *polyline)
{
    struct point *points = polyline->points.items;
    size_t last = polyline->points.count - 1, kept = 1;
    for (size_t i = 1; i < last;) {
        size_t low = i, high = i;
        int64_t bin = points[i].t_ns / polyline->bin_ns;
        for (; i < last && points[i].t_ns / polyline->bin_ns == bin; i++) {
            low = points[i].value < points[low].value ? i : low;
            high = points[i].value >= points[high].value ? i : high;
        }
        points[kept++] = points[MIN(low, high)];
        if (low != high)
            points[kept++] = points[MAX(low, high)];
    }
    points[kept++] = points[last];
    polyline->points.count = kept;
}

/* Bins only ever double, so a new bin's extremes are among those that the old bins kept. */
static void decimate(struct polyline *polyline, size_t max_points)
{
    if (polyline->bin_ns)
        keep_extremes(polyline);
    while (polyline->points.count > max_points) {
        polyline->bin_ns = polyline->bin_ns ? 2 * polyline->bin_ns : 10 * NS_PER_MS;
        keep_extremes(polyline);
    }
}

static void on_point(void *context, const struct curve_point *point)
{
    struct polylines *polylines = context;
    struct polyline *polyline = &polylines->all[point->sensor * CURVE_KIND_COUNT + point->kind];
    polyline->holds = point->holds;
    VEC_PUSH(&polyline->points, (struct point){point->t_ns, point->value, point->area});
    if (polyline->points.count >= 2 * polylines->max_points)
        decimate(polyline, polylines->max_points);
}

static void put_column(byte_vec *out, const struct polyline *polyline,
                       double (*scaled)(const struct point *point))
{
    uint64_t before = 0;
    VEC_EACH (point, &polyline->points) {
        uint64_t value = (uint64_t)llround(scaled(point));
        bytes_put_difference(out, value, before);
        before = value;
    }
}

static double time_in_us(const struct point *point)
{
    return (double)point->t_ns / 1e3;
}

static double value_in_thousandths(const struct point *point)
{
    return point->value * 1e3;
}

static double area_in_millionths(const struct point *point)
{
    return point->area * 1e6;
}

static json_t *put_polyline(byte_vec *out, const struct polyline *polyline, size_t index)
{
    put_column(out, polyline, time_in_us);
    put_column(out, polyline, value_in_thousandths);
    put_column(out, polyline, area_in_millionths);
    return json_pack("{sI ss sb sf sI}", "sensor", (json_int_t)(index / CURVE_KIND_COUNT), "kind",
                     curve_kind_name(index % CURVE_KIND_COUNT), "holds", polyline->holds, "bin_s",
                     ns_to_s(polyline->bin_ns), "count", (json_int_t)polyline->points.count);
}

void page_add_curves(struct page_data *page, const struct curves *curves,
                     const struct profile *profile)
{
    /* Some kinds are always slow or absent, so a sensor seldom has more than four full curves. */
    const size_t full_curves = 4 * MAX(sensor_rows(profile)->count - 1, 1);
    struct polylines polylines = {.count = sensor_rows(profile)->count * CURVE_KIND_COUNT,
                                  .max_points = MAX(MAX_POINTS / full_curves, MIN_POINTS)};
    polylines.all = new_array(polylines.count, sizeof *polylines.all);
    curves_walk(curves, &(struct curve_sink){on_point, &polylines});

    json_t *described = json_array();
    for (size_t i = 0; i < polylines.count; i++) {
        struct polyline *polyline = &polylines.all[i];
        decimate(polyline, polylines.max_points);
        if (polyline->points.count)
            json_array_append_new(described, put_polyline(&page->columns, polyline, i));
        VEC_FREE(&polyline->points);
    }
    json_object_set_new(page->json, "curves", described);
    free(polylines.all);
}
