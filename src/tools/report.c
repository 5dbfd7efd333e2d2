#include "tools/report.h"

#include <inttypes.h>
#include <math.h>

#include "coll/schedule.h"
#include "config.h"
#include "tools/output.h"

void report_json(FILE *out, const struct report *report)
{
    fputs("{\"format\": 1, \"plait\": \"" PACKAGE_VERSION "\", \"label\": ", out);
    json_string(out, report->label);
    fprintf(out, ", \"ranks\": %d, \"memory\": \"%s\", \"results\": [", report->ranks,
            report->device ? "device" : "host");
    const char *comma = "";
    for (int series = 0; series < report->series_count; series++)
        for (int row = 0; row < report->series[series].count; row++, comma = ",") {
            const struct result *result = &report->series[series].results[row];
            fprintf(out,
                    "%s\n  {\"collective\": \"%s\", \"bytes\": %" PRId64 ", \"calls\": %" PRId64
                    ", \"time_us\": %.6g, \"algbw_gb_s\": %.6g, \"busbw_gb_s\": %.6g"
                    ", \"wrong\": %" PRId64 "}",
                    comma, coll_name(report->series[series].kind), result->bytes, result->calls,
                    result->seconds * 1e6, result->bandwidth, result->bus_bandwidth, result->wrong);
        }
    fputs("\n]}\n", out);
}

enum { PANEL_WIDTH = 380, PANEL_HEIGHT = 300, TOP = 80, MARGIN = 70, LEGEND_WIDTH = 190 };
enum { MOST_TICKS = 8, PLAIN_SERIES = 7 };

/* Sizes are plotted by their logarithms, and so are times. */
struct panel {
    double left;
    bool times;
    double x_low, x_high, y_low, y_high, y_step;
};

static double x_value(const struct result *result)
{
    return log2((double)MAX(result->bytes, 1));
}

static double y_value(const struct panel *panel, const struct result *result)
{
    return panel->times ? log10(result->seconds * 1e6) : result->bus_bandwidth;
}

static double x_place(const struct panel *panel, double x)
{
    return panel->left + PANEL_WIDTH * (x - panel->x_low) / (panel->x_high - panel->x_low);
}

static double y_place(const struct panel *panel, double y)
{
    return TOP + PANEL_HEIGHT * (panel->y_high - y) / (panel->y_high - panel->y_low);
}

/* 1, 2 or 5 times a power of ten. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    return power * (least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void fit(struct panel *panel, const struct report *report)
{
    double x_low = INFINITY, x_high = 0, y_low = INFINITY, y_high = -INFINITY;
    for (int series = 0; series < report->series_count; series++)
        for (int row = 0; row < report->series[series].count; row++) {
            const struct result *result = &report->series[series].results[row];
            x_low = result->bytes ? fmin(x_low, x_value(result)) : x_low;
            x_high = fmax(x_high, x_value(result));
            y_low = fmin(y_low, y_value(panel, result));
            y_high = fmax(y_high, y_value(panel, result));
        }
    panel->x_low = floor(fmin(x_low, x_high));
    panel->x_high = fmax(ceil(x_high), panel->x_low + 1);
    panel->y_step = panel->times || y_high == 0 ? 1 : round_step(y_high / MOST_TICKS);
    panel->y_low = panel->times ? floor(y_low) : 0;
    panel->y_high = (floor(y_high / panel->y_step) + 1) * panel->y_step;
}

static void draw_axes(FILE *out, const struct panel *panel)
{
    int span = (int)(panel->x_high - panel->x_low);
    for (int tick = 0; tick <= span; tick += (span + MOST_TICKS - 1) / MOST_TICKS) {
        double x = x_place(panel, panel->x_low + tick);
        svg_line(out, x, TOP, x, TOP + PANEL_HEIGHT, "stroke='#e4e4e4'");
        svg_text(out, x, TOP + PANEL_HEIGHT + 18, "text-anchor='middle'", "%s",
                 size_text(exp2(panel->x_low + tick)).text);
    }
    for (int tick = 0; tick <= lround((panel->y_high - panel->y_low) / panel->y_step); tick++) {
        double value = panel->y_low + tick * panel->y_step, y = y_place(panel, value);
        svg_line(out, panel->left, y, panel->left + PANEL_WIDTH, y, "stroke='#e4e4e4'");
        svg_text(out, panel->left - 6, y + 4, "text-anchor='end'", "%.8g",
                 panel->times ? pow(10, value) : value);
    }
    svg_text(out, panel->left, TOP - 10, "font-weight='bold'", "%s",
             panel->times ? "time (µs)" : "bus bandwidth (GB/s)");
    svg_text(out, panel->left + PANEL_WIDTH / 2.0, TOP + PANEL_HEIGHT + 38, "text-anchor='middle'",
             "bytes");
}

static void begin_line(FILE *out, int series)
{
    fprintf(out, "<polyline fill='none' stroke-width='2' stroke='%s'%s points='",
            svg_colour(series), series < PLAIN_SERIES ? "" : " stroke-dasharray='6 4'");
}

static void draw_series(FILE *out, const struct panel *panel, const struct series *series,
                        int index)
{
    const struct result *first = series->results, *end = first + series->count;
    begin_line(out, index);
    if (series->kind == COLL_BARRIER) { /* it has no size: a level line, and no bandwidth */
        double y = y_place(panel, y_value(panel, first));
        if (panel->times)
            fprintf(out, "%.1f,%.1f %.1f,%.1f", panel->left, y, panel->left + PANEL_WIDTH, y);
        end = first;
    }
    for (const struct result *each = first; each < end; each++)
        fprintf(out, "%.1f,%.1f ", x_place(panel, x_value(each)),
                y_place(panel, y_value(panel, each)));
    fputs("'/>\n", out);
    for (const struct result *each = first; each < end; each++) {
        double x = x_place(panel, x_value(each)), y = y_place(panel, y_value(panel, each));
        fprintf(out, "<circle cx='%.1f' cy='%.1f' r='2.5' fill='%s'/>\n", x, y, svg_colour(index));
        if (each->wrong)
            svg_text(out, x, y - 6, "fill='red' text-anchor='middle'", "wrong");
    }
}

void report_svg(FILE *out, const struct report *report)
{
    int legend = 2 * (MARGIN + PANEL_WIDTH) + 24;
    svg_begin(out, legend + LEGEND_WIDTH, TOP + PANEL_HEIGHT + 52);
    svg_text(out, MARGIN, 26, "font-size='16' font-weight='bold'",
             "plait bench: %d rank%s, %s memory", report->ranks, report->ranks == 1 ? "" : "s",
             report->device ? "device" : "host");
    svg_text(out, MARGIN, 46, "", "%s", report->label);
    for (int side = 0; side < 2; side++) {
        struct panel panel = {.left = MARGIN + side * (MARGIN + PANEL_WIDTH), .times = side == 0};
        fit(&panel, report);
        draw_axes(out, &panel);
        for (int series = 0; series < report->series_count; series++)
            draw_series(out, &panel, &report->series[series], series);
    }
    for (int series = 0; series < report->series_count; series++) {
        int y = TOP + 8 + 20 * series;
        begin_line(out, series);
        fprintf(out, "%d,%d %d,%d'/>\n", legend, y, legend + 26, y);
        svg_text(out, legend + 32, y + 4, "", "%s", coll_name(report->series[series].kind));
    }
    svg_end(out);
}
