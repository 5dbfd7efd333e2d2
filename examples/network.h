/* The small neural network that train.c and survive.c teach. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>

enum { HIDDEN = 32, BATCH = 256, REPORTS = 5 };
static const float LEARNING_RATE = 0.2F, MOMENTUM = 0.9F;

/* Two inputs, one hidden layer, one output. A gradient has the same shape. */
union network {
    struct {
        float from_x[HIDDEN], from_y[HIDDEN], bias[HIDDEN], to_output[HIDDEN], output_bias;
    };
    float all[4 * HIDDEN + 1];
};

enum { WEIGHTS = sizeof(union network) / sizeof(float) };

/* The `index`th of an endless row of random numbers in [-1, 1), the same on every rank. */
static inline float random_at(uint64_t index)
{
    uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (float)(bits >> 40) / (1 << 23) - 1;
}

/* The task is to tell the points inside a circle from those outside. Adds one point's part of the
 * batch's gradient, and returns its part of the loss. */
static inline float learn_point(const union network *net, uint64_t sample, union network *gradient)
{
    float x = random_at(WEIGHTS + 2 * sample), y = random_at(WEIGHTS + 2 * sample + 1);
    bool inside = x * x + y * y < 0.6F;

    float hidden[HIDDEN], output = net->output_bias;
    for (int i = 0; i < HIDDEN; i++) {
        hidden[i] = tanhf(net->from_x[i] * x + net->from_y[i] * y + net->bias[i]);
        output += net->to_output[i] * hidden[i];
    }
    float belief = 1 / (1 + expf(-output)), error = (belief - (float)inside) / BATCH;

    gradient->output_bias += error;
    for (int i = 0; i < HIDDEN; i++) {
        float blame = error * net->to_output[i] * (1 - hidden[i] * hidden[i]);
        gradient->to_output[i] += error * hidden[i];
        gradient->from_x[i] += blame * x;
        gradient->from_y[i] += blame * y;
        gradient->bias[i] += blame;
    }
    return log1pf(expf(inside ? -output : output)) / BATCH;
}

static inline union network untrained(void)
{
    union network net;
    for (int i = 0; i < WEIGHTS; i++)
        net.all[i] = random_at(i);
    return net;
}

static inline void descend(union network *net, union network *velocity,
                           const union network *gradient)
{
    for (int i = 0; i < WEIGHTS; i++) {
        velocity->all[i] = MOMENTUM * velocity->all[i] - LEARNING_RATE * gradient->all[i];
        net->all[i] += velocity->all[i];
    }
}

static inline bool is_reported(long step, long steps)
{
    return step == 1 || step * REPORTS % steps < REPORTS;
}
