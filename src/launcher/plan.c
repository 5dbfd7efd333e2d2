#include "launcher/plan.h"

#include <endian.h>
#include <limits.h>
#include <string.h>

#include "base/memory.h"
#include "topo/binding.h"

/* Packs if `out` is set, and unpacks otherwise, so that the plan's layout is written once. */
struct coder {
    struct evbuffer *out;
    const char *at;
    size_t left;
    bool bad;
};

static void code_number(struct coder *coder, int *number, int least, int most)
{
    uint32_t word = htole32(*number);
    if (coder->out) {
        evbuffer_add(coder->out, &word, sizeof word);
        return;
    }
    coder->bad |= coder->left < sizeof word;
    if (!coder->bad) {
        memcpy(&word, coder->at, sizeof word);
        coder->at += sizeof word;
        coder->left -= sizeof word;
        coder->bad = le32toh(word) < (uint32_t)least || le32toh(word) > (uint32_t)most;
    }
    *number = coder->bad ? 0 : (int)le32toh(word);
}

/* A count of things that take at least 4 bytes each cannot claim more memory than it came in. */
static void code_count(struct coder *coder, int *count, int least)
{
    code_number(coder, count, least, (int)MIN(coder->left / 4, INT_MAX));
}

static void code_flag(struct coder *coder, bool *flag)
{
    int number = *flag;
    code_number(coder, &number, 0, 1);
    *flag = number;
}

static void code_text(struct coder *coder, char **text)
{
    int length = coder->out ? (int)strlen(*text) : 0;
    code_number(coder, &length, 0, INT_MAX);
    if (coder->out) {
        evbuffer_add(coder->out, *text, length);
        return;
    }
    coder->bad |= (size_t)length > coder->left;
    length = coder->bad ? 0 : length;
    *text = memcpy(memory_new((size_t)length + 1, 1), coder->at, length);
    coder->at += length;
    coder->left -= length;
}

static void code_words(struct coder *coder, struct words *words, int least)
{
    int count = words->count;
    code_count(coder, &count, least);
    for (int i = 0; i < count; i++) {
        if (!coder->out)
            words_take(words, NULL);
        code_text(coder, &words->at[i]);
    }
}

static void code_program(struct coder *coder, struct program *program)
{
    code_number(coder, &program->ranks, 1, MOST_RANKS);
    code_number(coder, &program->binding, 0, BINDINGS - 1);
    code_text(coder, &program->folder);
    code_words(coder, &program->arguments, 1);
    code_words(coder, &program->settings, 0);
}

static void code_plan(struct coder *coder, struct plan *plan)
{
    code_text(coder, &plan->name);
    code_text(coder, &plan->token);
    code_text(coder, &plan->folder);
    code_words(coder, &plan->environment, 0);
    code_count(coder, &plan->program_count, 1);
    if (!coder->out)
        plan->programs = memory_new(plan->program_count, sizeof *plan->programs);
    for (int i = 0; i < plan->program_count; i++)
        code_program(coder, &plan->programs[i]);

    code_words(coder, &plan->hosts, 1);
    code_number(coder, &plan->universe_size, 1, INT_MAX);
    code_count(coder, &plan->size, 1);
    if (!coder->out)
        plan->host_of = memory_new(plan->size, sizeof *plan->host_of);
    for (int rank = 0; rank < plan->size; rank++)
        code_number(coder, &plan->host_of[rank], 0, plan->hosts.count - 1);

    code_flag(coder, &plan->first_is_local);
    code_flag(coder, &plan->slurm);
    code_words(coder, &plan->agent, 1);
    code_text(coder, &plan->pmix);
    code_text(coder, &plan->mpirun);
    code_number(coder, &plan->fanout, 1, MOST_HOSTS);
    code_number(coder, &plan->launch_timeout, 1, INT_MAX);
    code_number(coder, &plan->host_timeout, 1, INT_MAX);
    code_flag(coder, &plan->forwards_input);
    code_flag(coder, &plan->terminal);
    code_flag(coder, &plan->report_bindings);
    code_flag(coder, &plan->map_by_gpu);
    code_flag(coder, &plan->survives);
}

void plan_pack(const struct plan *plan, struct evbuffer *out)
{
    struct plan copy = *plan;
    code_plan(&(struct coder){.out = out, .at = ""}, &copy);
}

enum status plan_unpack(struct plan *plan, const void *body, size_t bytes)
{
    struct coder coder = {.at = body, .left = bytes};
    *plan = (struct plan){0};
    code_plan(&coder, plan);
    int64_t ranks = 0;
    for (int i = 0; i < plan->program_count; i++)
        ranks += plan->programs[i].ranks;
    if (coder.bad || coder.left || ranks != plan->size)
        return fail(ERR_OTHER, "the job's description is damaged");
    return OK;
}

void plan_free(struct plan *plan)
{
    for (int i = 0; i < plan->program_count; i++) {
        free(plan->programs[i].folder);
        words_free(&plan->programs[i].arguments);
        words_free(&plan->programs[i].settings);
    }
    free(plan->programs);
    free(plan->name);
    free(plan->token);
    free(plan->folder);
    free(plan->host_of);
    free(plan->pmix);
    free(plan->mpirun);
    words_free(&plan->environment);
    words_free(&plan->hosts);
    words_free(&plan->agent);
}

int plan_program_of(const struct plan *plan, int rank)
{
    int program = 0;
    while ((rank -= plan->programs[program].ranks) >= 0)
        program++;
    return program;
}

const char *plan_trace(const struct plan *plan)
{
    const char *path = words_get(&plan->environment, "PLAIT_TRACE");
    return path && *path ? path : NULL;
}
