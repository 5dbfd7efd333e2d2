/* `plait topo`: this host's GPUs and NICs, the links among them, and the rings along those. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/param.h"
#include "tools/chart.h"
#include "tools/options.h"
#include "tools/output.h"
#include "tools/plait.h"

static const char usage[] =
    "usage: plait topo [--svg FILE]\n"
    "\n"
    "Prints this host's GPUs (those in CUDA_VISIBLE_DEVICES, if that is set) and NICs, the path\n"
    "between each two, and the rings that Plait finds. --svg also draws them.\n";

static const char legend[] =
    "\nNVn: n NVLinks   PIX: one PCIe switch   PXB: several   PHB: one CPU   SYS: between CPUs\n"
    "*: beyond PLAIT_P2P_LEVEL, so without peer access   ?: unknown\n";

static void print_address(uint64_t address)
{
    printf("%04" PRIx64 ":%02" PRIx64 ":%02" PRIx64 ".0", address >> 16, address >> 8 & 0xff,
           address & 0xff);
}

static void print_cpus(const cpu_set_t *cpus)
{
    const char *before = ", CPUs ";
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        int first = cpu;
        while (CPU_ISSET(cpu + 1, cpus))
            cpu++;
        printf("%s%d", before, first);
        if (cpu > first)
            printf("-%d", cpu);
        before = ",";
    }
}

static void print_devices(const struct chart *chart)
{
    for (int each = 0; each < chart->count; each++) {
        const struct host_gpu *gpu = &devices_gpus()->gpus[chart->numbers[each]];
        printf("GPU%-9d ", chart->numbers[each]);
        print_address(gpu->card.address);
        printf("  %s%s", gpu->name, gpu->sliced ? " in MIG slices" : "");
        if (gpu->card.links_up)
            printf(", %d NVLinks%s", gpu->card.links_up,
                   gpu->card.switch_links ? " to switches" : "");
        print_cpus(&gpu->cpus);
        putchar('\n');
    }
    for (int each = 0; each < chart->nics->count; each++) {
        const struct host_nic *nic = &chart->nics->nics[each];
        printf("%-12s ", nic->name);
        print_address(nic->address);
        puts(nic->rdma ? "  RDMA device" : "  network interface");
    }
}

static void print_path(struct path path)
{
    char cell[16];
    const char *mark = path_allows_peers(path, params.p2p_level) ? "" : "*";
    if (path.nvlinks)
        snprintf(cell, sizeof cell, "NV%d%s", path.nvlinks, mark);
    else
        snprintf(cell, sizeof cell, "%s%s", distance_name(path.distance), mark);
    printf(" %5s", cell);
}

static void print_paths(const struct chart *chart)
{
    printf("\n%12s", "");
    for (int gpu = 0; gpu < chart->count; gpu++)
        printf(" %*s%d", chart->numbers[gpu] < 10 ? 4 : 3, "GPU", chart->numbers[gpu]);
    for (int from = 0; from < chart->count; from++) {
        printf("\nGPU%-9d", chart->numbers[from]);
        for (int to = 0; to < chart->count; to++)
            print_path(path_between(&chart->cards[from], &chart->cards[to]));
    }
    for (int nic = 0; nic < chart->nics->count; nic++) {
        printf("\n%-12s", chart->nics->nics[nic].name);
        for (int gpu = 0; gpu < chart->count; gpu++)
            printf(" %5s", distance_name(chart->nics->nics[nic].distance[chart->numbers[gpu]]));
    }
    printf("\n%s", legend);
}

/* As if all RDMA devices were rails, or all interfaces on a host without any. */
static void print_exits(const struct chart *chart)
{
    const char *names[MAX_HOST_NICS];
    int count = 0;
    for (int rdma = 1; rdma >= 0 && !count; rdma--)
        for (int nic = 0; nic < chart->nics->count; nic++)
            if (chart->nics->nics[nic].rdma == rdma)
                names[count++] = chart->nics->nics[nic].name;
    for (int gpu = 0, printed = 0; count && gpu < chart->count; gpu++) {
        const char *name = names[devices_choose_nic(&chart->cards[gpu], names, count, gpu)];
        if (devices_nic_distance(&chart->cards[gpu], name) != DISTANCE_UNKNOWN)
            printf("%sGPU%d is nearest %s\n", printed++ ? "" : "\n", chart->numbers[gpu], name);
    }
}

static void print_rings(const struct chart *chart)
{
    for (int ring = 0; chart->count > 1 && ring < chart->rings.count; ring++) {
        printf("%sring %d (%s):", ring ? "" : "\n", ring, distance_name(chart->rings.distance));
        for (int at = 0; at < chart->count; at++)
            printf(" %d", chart->numbers[chart->rings.order[ring][at]]);
        putchar('\n');
    }
    int faulty = paths_find_links_down(chart->cards, chart->count);
    for (int gpu = faulty; faulty >= 0 && gpu < chart->count; gpu++)
        if (chart->cards[gpu].links_down)
            printf("\nGPU%d has %d of its %d NVLinks down; see `nvidia-smi nvlink --status`.\n",
                   chart->numbers[gpu], chart->cards[gpu].links_down,
                   chart->cards[gpu].links_down + chart->cards[gpu].links_up);
}

static void print_chart(const struct chart *chart)
{
    const struct host_gpus *host = devices_gpus();
    printf("%s: %d GPU%s, %d NIC%s on the PCI bus\n", chart->host, chart->count,
           chart->count == 1 ? "" : "s", chart->nics->count, chart->nics->count == 1 ? "" : "s");
    if (!host->count)
        puts(host->trouble);
    else if (chart->count < host->count)
        printf("CUDA_VISIBLE_DEVICES leaves out %d\n", host->count - chart->count);
    putchar('\n');
    print_devices(chart);
    if (!chart->count)
        return;
    print_paths(chart);
    print_exits(chart);
    print_rings(chart);
}

static void survey(struct chart *chart)
{
    gethostname(chart->host, sizeof chart->host - 1);
    chart->nics = devices_nics();
    chart->count = devices_visible(getenv("CUDA_VISIBLE_DEVICES"), chart->numbers);
    for (int gpu = 0; gpu < chart->count; gpu++)
        chart->cards[gpu] = devices_gpus()->gpus[chart->numbers[gpu]].card;
    if (chart->count)
        rings_find(chart->cards, chart->count, (int)MAX(params.gpu_channels, 1), &chart->rings);
}

static enum status take_option(void *path, int letter UNUSED)
{
    *(const char **)path = optarg;
    return OK;
}

static enum status parse(int argc, char **argv, const char **path)
{
    static const struct option options[] = {{"svg", required_argument, NULL, 's'}, {0}};
    TRY(options_read(argc, argv, ":", options, take_option, path));
    return optind == argc ? OK : fail(ERR_ARG, "'%s' is not an option", argv[optind]);
}

static enum status show(const char *path)
{
    static struct chart chart;
    FILE *out;
    TRY(load_parameters());
    survey(&chart);
    print_chart(&chart);
    if (!path)
        return OK;
    TRY(output_open(path, &out));
    chart_draw(out, &chart);
    return output_close(path, out);
}

int plait_topo(int argc, char **argv)
{
    if (options_help(argc, argv, usage))
        return 0;
    const char *path = NULL;
    if (parse(argc, argv, &path) != OK)
        return usage_error("topo");
    return show(path) == OK ? 0 : command_error("topo");
}
