/* The GPUs stand on a circle, with their NICs outside it. Each ring has a small circle below. */
#include "tools/chart.h"

#include <math.h>

#include "tools/output.h"

enum { WIDTH = 900, MAP_HEIGHT = 660, MAP_RADIUS = 175, NIC_RADIUS = 275, GPU_RADIUS = 24 };
enum { RING_CELL = 150, RING_RADIUS = 48, RINGS_PER_ROW = WIDTH / RING_CELL };

#define CENTRED "text-anchor='middle'"
#define NVLINK "stroke='#009e73'"
#define PCIE "stroke='#888' stroke-dasharray='5 4'"
#define UPLINK "stroke='#0072b2'"

struct point {
    double x, y;
};

static const struct point MAP_CENTRE = {WIDTH / 2.0, MAP_HEIGHT / 2.0 + 20};

static struct point on_circle(struct point centre, double radius, double place, int places)
{
    double angle = 2 * M_PI * place / MAX(places, 1);
    return (struct point){centre.x + radius * sin(angle), centre.y - radius * cos(angle)};
}

static struct point between(struct point a, struct point b, double share)
{
    return (struct point){a.x + (b.x - a.x) * share, a.y + (b.y - a.y) * share};
}

static struct point gpu_point(const struct chart *chart, int gpu)
{
    return on_circle(MAP_CENTRE, MAP_RADIUS, gpu, chart->count);
}

static void draw_box(FILE *out, struct point at, int width, const char *fill, const char *text)
{
    fprintf(out, "<rect x='%.1f' y='%.1f' width='%d' height='20' rx='4' fill='%s'/>\n",
            at.x - width / 2.0, at.y - 10, width, fill);
    svg_text(out, at.x, at.y + 4, CENTRED, "%s", text);
}

static void draw_link(FILE *out, struct point a, struct point b, const char *style, int width,
                      const char *label)
{
    char attributes[128];
    snprintf(attributes, sizeof attributes, "%s stroke-width='%d'", style, width);
    svg_line(out, a.x, a.y, b.x, b.y, attributes);
    if (label)
        draw_box(out, between(a, b, 0.5), 36, "white", label);
}

static void draw_gpu_links(FILE *out, const struct chart *chart)
{
    bool switched = false;
    for (int a = 0; a < chart->count; a++) {
        char label[16];
        snprintf(label, sizeof label, "NV%d", chart->cards[a].switch_links);
        if (chart->cards[a].switch_links)
            draw_link(out, gpu_point(chart, a), MAP_CENTRE, NVLINK, 5, label);
        switched |= chart->cards[a].switch_links > 0;
        for (int b = 0; b < a; b++) {
            struct path path = path_between(&chart->cards[a], &chart->cards[b]);
            if (path.nvlinks && !path.switched)
                draw_link(out, gpu_point(chart, a), gpu_point(chart, b), NVLINK,
                          MIN(3 * path.nvlinks - 1, 12), NULL);
            else if (!path.nvlinks && path.distance <= DISTANCE_PHB)
                draw_link(out, gpu_point(chart, a), gpu_point(chart, b), PCIE, 1,
                          path.distance < DISTANCE_PHB ? distance_name(path.distance) : NULL);
        }
    }
    if (switched)
        draw_box(out, MAP_CENTRE, 76, "#bfe8d9", "NVSwitch");
}

/* A NIC stands behind the first GPU that shares a switch with it, or else in a column. */
static void draw_nics(FILE *out, const struct chart *chart)
{
    int behind[MAX_HOST_GPUS] = {0}, apart = 0;
    for (const struct host_nic *nic = chart->nics->nics;
         nic < chart->nics->nics + chart->nics->count; nic++) {
        int near = 0;
        for (int gpu = 0; gpu < chart->count; gpu++)
            if (nic->distance[chart->numbers[gpu]] < nic->distance[chart->numbers[near]])
                near = gpu;
        struct point at = {70, 80 + 24 * apart};
        if (chart->count && nic->distance[chart->numbers[near]] <= DISTANCE_PXB) {
            at = on_circle(MAP_CENTRE, NIC_RADIUS, near, chart->count);
            at.y += 22 * behind[near]++;
            if (behind[near] == 1)
                draw_link(out, gpu_point(chart, near), at, UPLINK, 2,
                          distance_name(nic->distance[chart->numbers[near]]));
        } else {
            apart++;
        }
        draw_box(out, at, 96, "#d3e7f5", nic->name);
    }
    if (apart)
        svg_text(out, 22, 62, "", "other NICs");
}

static void draw_gpus(FILE *out, const struct chart *chart)
{
    for (int gpu = 0; gpu < chart->count; gpu++) {
        struct point at = gpu_point(chart, gpu);
        int down = chart->cards[gpu].links_down;
        bool faulty = down && paths_find_links_down(chart->cards, chart->count) >= 0;
        fprintf(out, "<circle cx='%.1f' cy='%.1f' r='%d' fill='%s' stroke='#333'/>\n", at.x, at.y,
                GPU_RADIUS, faulty ? "#f6c5b0" : "#f2f2f2");
        svg_text(out, at.x, at.y + (faulty ? 0 : 4), CENTRED, "GPU%d", chart->numbers[gpu]);
        if (faulty)
            svg_text(out, at.x, at.y + 11, CENTRED " font-size='9'", "%d down", down);
    }
}

static void draw_ring(FILE *out, const struct chart *chart, int ring)
{
    int row = ring / RINGS_PER_ROW;
    struct point centre = {RING_CELL * (ring % RINGS_PER_ROW + 0.5),
                           MAP_HEIGHT + 30 + RING_CELL * (row + 0.5)};
    const uint8_t *order = chart->rings.order[ring];
    for (int at = 0; at < chart->count; at++) {
        struct point from = on_circle(centre, RING_RADIUS, order[at], chart->count);
        struct point to =
            on_circle(centre, RING_RADIUS, order[(at + 1) % chart->count], chart->count);
        struct point tip = between(from, to, 1 - 9 / hypot(to.x - from.x, to.y - from.y));
        draw_link(out, from, tip, "stroke='#d55e00' marker-end='url(#arrow)'", 1, NULL);
    }
    for (int gpu = 0; gpu < chart->count; gpu++) {
        struct point at = on_circle(centre, RING_RADIUS, gpu, chart->count);
        fprintf(out, "<circle cx='%.1f' cy='%.1f' r='9' fill='#f2f2f2' stroke='#333'/>\n", at.x,
                at.y);
        svg_text(out, at.x, at.y + 4, CENTRED " font-size='11'", "%d", chart->numbers[gpu]);
    }
    svg_text(out, centre.x, centre.y - RING_RADIUS - 16, CENTRED, "ring %d", ring);
}

void chart_draw(FILE *out, const struct chart *chart)
{
    int rings = chart->count > 1 ? chart->rings.count : 0;
    svg_begin(out, WIDTH,
              MAP_HEIGHT + 30 + (rings + RINGS_PER_ROW - 1) / RINGS_PER_ROW * RING_CELL);
    fputs("<marker id='arrow' markerWidth='8' markerHeight='6' refX='8' refY='3' orient='auto'>"
          "<path d='M0 0L8 3L0 6z' fill='#d55e00'/></marker>\n",
          out);
    svg_text(out, 22, 28, "font-size='16' font-weight='bold'", "%s: %d × %s", chart->host,
             chart->count, chart->count ? devices_gpus()->gpus[chart->numbers[0]].name : "GPU");
    draw_link(out, (struct point){22, MAP_HEIGHT - 24}, (struct point){50, MAP_HEIGHT - 24}, NVLINK,
              3, NULL);
    svg_text(out, 56, MAP_HEIGHT - 20, "", "NVLink; wider for more links");
    draw_link(out, (struct point){22, MAP_HEIGHT - 6}, (struct point){50, MAP_HEIGHT - 6}, PCIE, 1,
              NULL);
    svg_text(out, 56, MAP_HEIGHT - 2, "", "only PCIe, under one CPU");
    draw_gpu_links(out, chart);
    draw_nics(out, chart);
    draw_gpus(out, chart);
    for (int ring = 0; ring < rings; ring++)
        draw_ring(out, chart, ring);
    svg_end(out);
}
