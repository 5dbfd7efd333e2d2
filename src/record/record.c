#include "record/record.h"

struct record record;
void (*_Atomic record_ask_device)(struct device_work *work);
