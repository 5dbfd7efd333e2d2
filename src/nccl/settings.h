/* NCCL's variables. Each sets one of our parameters, unless that one's own variable is set. */
#pragma once

#include "base/status.h"

/* For params_translate. */
enum status nccl_translate_settings(void);

/* Once the runtime has started: says which have had no effect. */
void nccl_explain_settings(void);
